# What `recbole-vq tune --model=DCF` searches.
user_balance: {low: 1.0, high: 1000.0, log: True}
item_balance: {low: 1.0, high: 1000.0, log: True}
negatives_per_positive: [0, 1, 2, 4]
