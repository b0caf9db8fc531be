# What `recbole-vq tune --model=NeuMF` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
mlp_hidden_size: [[64, 32], [128, 64], [256, 128, 64]]
dropout_prob: {low: 0.0, high: 0.5, step: 0.1}
weight_decay: [0.0, 1.0e-6, 1.0e-5, 1.0e-4]
