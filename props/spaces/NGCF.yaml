# What `recbole-vq tune --model=NGCF` searches.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
hidden_size_list: [[64], [64, 64], [64, 64, 64]]
message_dropout: [0.0, 0.1, 0.3]
reg_weight: {low: 1.0e-6, high: 1.0e-2, log: True}
