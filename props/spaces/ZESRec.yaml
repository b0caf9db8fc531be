# What `recbole-vq tune --model=ZESRec` searches.
learning_rate: {low: 3.0e-4, high: 3.0e-3, log: True}
temperature: {low: 0.03, high: 0.2, log: True}
hidden_dropout_prob: {low: 0.1, high: 0.7, step: 0.1}
n_layers: [1, 2]
