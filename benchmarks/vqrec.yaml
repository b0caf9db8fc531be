# VQRec with its defaults, BERT included, under the paper's protocol.
title: VQRec from scratch
baseline: MostPop
settings: {exclude_seen: False}
datasets:
  Scientific: {seeds: 3}
  ml-100k:
models:
  VQRec:
  MostPop: {seeds: 1}
