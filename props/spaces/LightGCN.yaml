# What `recbole-vq tune --model=LightGCN` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
embedding_size: [32, 64, 128, 256]
n_layers: [1, 2, 3, 4]
reg_weight: {low: 1.0e-6, high: 1.0e-2, log: True}
