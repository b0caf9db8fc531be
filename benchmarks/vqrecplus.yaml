# recbole-vq compare benchmarks/vqrecplus.yaml && python benchmarks/maskings.py runs/vqrecplus
title: VQRecPlus and its rivals, on the same text vectors
baseline: VQRecPlus
datasets:
  Scientific: {seeds: 3}
  Beauty: {eval_step: 2, stopping_step: 1}    # the default patience of four epochs, at half the cost of validation
  OnlineRetail: {exclude_seen: False, epochs: 12}
models:
  VQRecPlus:
  Ids only: {model: VQRecPlus, item_embedding: ids, datasets: [Scientific, Beauty]}
  UniSRec: {datasets: [Scientific, Beauty]}
  ZESRec: {datasets: [Scientific, Beauty]}
