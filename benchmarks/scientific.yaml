# Our models beside RecBole's on Amazon Scientific: recbole-vq compare benchmarks/scientific.yaml
title: Sequential, general and hashing models on Amazon Scientific
datasets: [Scientific]
baseline: SASRec
models:
  VQRecPlus:
  VQRec: {item_index: authors.index}    # the authors' own codes, from a faiss index in the data set's folder
  # Of the test users, 99% have at most 20 earlier items, and RecBole pads every row to the full length.
  # Its default width of 64 validated better than 128.
  SASRec: {MAX_ITEM_LIST_LENGTH: 20, train_batch_size: 256, learning_rate: 0.003, stopping_step: 3, epochs: 30}
  DLPRPlus:
  ItemKNN: {k: 917, shrink: 100.0}      # from `recbole-vq tune --model=ItemKNN --dataset=Scientific --trials=12`
  MostPop:
