# The trials of race.py. Each lies over its entrant's `settings`, and was chosen from the validation scores of those above
# it. A trial ends after `patience` epochs with no gain, or once it has trained for `seconds`.

VQRecPlus:
  runner: epochs
  patience: 2
  seconds: 120
  trials:
    - {model: VQRecPlus, word_positions: 0}

VQRank:
  runner: whole
  settings: {model: VQRank, word_positions: 0}
  trials:
    - {epochs: 0, fit_ranker: False}
    - {}

RecTools' UniSRec:
  runner: rectools
  patience: 3
  seconds: 40
  settings: {loss: softmax, n_blocks: 1, n_heads: 1, session_max_len: 8, n_factors: 128, dropout: 0.3, lr: 1.0e-3, lr_transformer: 1.0}
  trials:
    - {use_adaptor_ffn: False, lr_wp: 3.0, ffn_type: linear_gelu}
    - {use_adaptor_ffn: False, lr_wp: 1.0, ffn_type: linear_gelu, text_whitening: 0.8, batch_size: 64, session_max_len: 6, seconds: 22}
    - {projection_hidden: 192, lr_head: 2.0, lr_wp: 1.0, ffn_type: linear_gelu, text_whitening: 0.8, session_max_len: 6, seconds: 22}
    - {use_adaptor_ffn: False, lr_wp: 1.0, ffn_type: linear_gelu, text_whitening: 0.8, batch_size: 64, session_max_len: 6, seconds: 240}

RecBole's SASRec:
  runner: epochs
  patience: 3
  seconds: 30
  settings: {model: SASRec, MAX_ITEM_LIST_LENGTH: 8, n_layers: 1, n_heads: 1, hidden_size: 64, inner_size: 64, train_batch_size: 512, learning_rate: 3.0e-3, hidden_dropout_prob: 0.5, attn_dropout_prob: 0.2}
  trials:
    - {}
    - {learning_rate: 2.0e-3, hidden_size: 128, inner_size: 128, hidden_dropout_prob: 0.6, seconds: 110}

implicit's ALS:
  runner: implicit
  patience: 2
  seconds: 20
  trials:
    - {factors: 64, regularization: 10, alpha: 10}
    - {factors: 64, regularization: 50, alpha: 30}
    - {factors: 256, regularization: 50, alpha: 30}
    - {factors: 256, regularization: 150, alpha: 30}
    - {factors: 256, regularization: 150, alpha: 100}
    - {factors: 256, regularization: 50, alpha: 10}
    - {factors: 512, regularization: 200, alpha: 130, seconds: 8}
