# What `recbole-vq tune --model=SparseEASE` searches.
ease_neighbours: [100, 300, 600]
ease_regularization: {low: 0.1, high: 300.0, log: True}
ease_damping: {low: 0.0, high: 0.5, step: 0.05}
