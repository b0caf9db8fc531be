# recbole-vq compare benchmarks/vqrecplus.yaml && python benchmarks/maskings.py runs/vqrecplus
title: VQRecPlus and its rivals, on the same text vectors
baseline: VQRecPlus
datasets:
  Scientific: {seeds: 3}
  Beauty: {eval_step: 2, stopping_step: 0, epochs: 14}    # to fit a small budget of computing
  OnlineRetail: {exclude_seen: False, epochs: 6}
models:
  VQRecPlus:
  # Ids have no similarities to start from, and validate better without that term.
  Ids only: {model: VQRecPlus, item_embedding: ids, similarity_term: False, seeds: 1, datasets: [Scientific, Beauty]}
  UniSRec: {seeds: 1, datasets: [Scientific, Beauty]}
  ZESRec: {seeds: 1, datasets: [Scientific, Beauty]}
