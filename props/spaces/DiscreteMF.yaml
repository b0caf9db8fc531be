# What `recbole-vq tune --model=DiscreteMF` searches.
unseen_weight: {low: 1.0e-6, high: 0.01, log: True}
balance_weight: {low: 1.0e-4, high: 1.0, log: True}
decorrelation_weight: {low: 1.0e-4, high: 1.0, log: True}
