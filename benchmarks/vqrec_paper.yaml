# The VQ-Rec paper's table on Scientific, with our own models: recbole-vq compare benchmarks/vqrec_paper.yaml
# Nothing here is pre-trained on other data, as the paper's UniSRec and VQ-Rec are. transfer.yaml measures that.
title: VQ-Rec and its rivals on Amazon Scientific
datasets: [Scientific]
baseline: SASRec
settings: {exclude_seen: False, topk: [10, 50]}
models:
  # The rates, dropout and sizes of RecBole's first three won this search, mostly as their defaults:
  #   python benchmarks/same_search.py benchmarks/vqrec_paper.yaml SASRec BERT4Rec FDSA
  # Of the test users, nine in ten have at most 10 earlier items, and RecBole pads every row to the full length.
  SASRec: &recbole {MAX_ITEM_LIST_LENGTH: 10, train_batch_size: 256, stopping_step: 3, epochs: 30}
  BERT4Rec: {<<: *recbole, learning_rate: 0.00165525, hidden_size: 128, n_layers: 1, stopping_step: 4, epochs: 40}
  # The authors' files hold one text per item and no categories, so its first words serve as the attributes.
  FDSA: {<<: *recbole, selected_features: [text], seq_len: {text: 10}, epochs: 70}
  # Its pre-training alone would fill a search's time. It goes on as SASRec does, and so has SASRec's settings.
  S3Rec: {<<: *recbole, item_attribute: text, seq_len: {text: 3}, pretrain_epochs: 3}
  RecGURU:
  ZESRec:
  UniSRec:
  RPG:
  VQRec: {item_index: authors.index}    # the authors' own codes, from a faiss index in the data set's folder
  VQRecPlus:
  VQRank:
