# What `recbole-vq tune --model=DPR` searches.
user_balance: {low: 1.0e-3, high: 3.0, log: True}
item_balance: {low: 1.0e-3, high: 3.0, log: True}
target_margin: [0.5, 1.0, 2.0]
