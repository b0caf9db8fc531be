# What `recbole-vq tune --model=DRMF` searches.
user_ridge: {low: 0.02, high: 3.0, log: True}
item_ridge: {low: 0.02, high: 3.0, log: True}
negatives_per_positive: [1, 2, 4, 8]
