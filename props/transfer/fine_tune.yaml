# The fine-tuning of VQRec that validates best, from a model of pretrain.yaml.
freeze_encoder: False
dense_rate_limit: 0.0003
table_pull: 0.35
table_initializer_range: 0.05  # the pre-trained tables turn as quickly as new ones of this size
hidden_dropout_prob: 0.25
attn_dropout_prob: 0.5
temperature: 0.09
