# What `recbole-vq tune --model=BPR` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
embedding_size: [32, 64, 128, 256]
weight_decay: [0.0, 1.0e-6, 1.0e-5, 1.0e-4]
