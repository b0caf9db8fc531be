# VQRec with its defaults, under the paper's protocol.
title: VQRec from scratch
baseline: MostPop
settings: {exclude_seen: False}
datasets:
  Scientific: {item_index: authors.index}    # the authors' codes of BERT vectors, copied into the data set's folder
  ml-100k:
models: [VQRec, MostPop]
