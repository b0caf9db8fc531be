# RecGURU with the sizes and rate of its authors' code. Their single-domain script has next_item_loss: binary.
hidden_size: 32
inner_size: 512
n_layers: 3
n_heads: 1
hidden_dropout_prob: 0.5
attn_dropout_prob: 0.5
MAX_ITEM_LIST_LENGTH: 100
next_item_negatives: 5
learning_rate: 0.001
weight_averaging: 0.0
