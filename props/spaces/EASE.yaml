# What `recbole-vq tune --model=EASE` searches.
reg_weight: {low: 1.0, high: 5000.0, log: True}
