# What `recbole-vq tune --model=SASRec` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
hidden_dropout_prob: {low: 0.1, high: 0.7, step: 0.1}
attn_dropout_prob: {low: 0.0, high: 0.5, step: 0.1}
n_layers: [1, 2]
hidden_size: [64, 128, 256]
