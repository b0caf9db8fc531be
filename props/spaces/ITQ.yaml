# What `recbole-vq tune --model=ITQ` searches.
als_alpha: {low: 1.0, high: 100.0, log: True}
als_regularization: {low: 1.0, high: 300.0, log: True}
