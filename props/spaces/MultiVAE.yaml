# What `recbole-vq tune --model=MultiVAE` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
latent_dimension: [64, 128, 256]
dropout_prob: {low: 0.1, high: 0.7, step: 0.1}
anneal_cap: [0.05, 0.2, 0.5]
