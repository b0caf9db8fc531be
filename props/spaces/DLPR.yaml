# What `recbole-vq tune --model=DLPR` searches.
learning_rate: {low: 0.02, high: 0.5, log: True}
temperature: {low: 0.5, high: 10.0, log: True}
penalty_scale: {low: 1.0e-4, high: 1.0e-2, log: True}
list_positives: [10, 30, 100]
list_negatives: [100, 300, 1000]
