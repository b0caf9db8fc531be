# What `recbole-vq tune --model=ItemKNN` searches.
k: {low: 10, high: 1000, log: True}
shrink: [0.0, 10.0, 30.0, 100.0, 300.0, 1000.0]
