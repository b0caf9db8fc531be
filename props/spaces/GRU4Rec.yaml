# What `recbole-vq tune --model=GRU4Rec` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
embedding_size: [32, 64, 128, 256]
hidden_size: [64, 128, 256]
dropout_prob: {low: 0.0, high: 0.6, step: 0.1}
