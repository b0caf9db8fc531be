# What `recbole-vq tune --model=RecGURU` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
hidden_dropout_prob: {low: 0.2, high: 0.8, step: 0.1}
hidden_size: [32, 64, 128]
n_layers: [1, 2]
reconstruction_epochs: [1, 3, 10]
next_item_loss: [binary, pairwise]
next_item_negatives: [1, 5]
