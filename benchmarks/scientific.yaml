# Our models beside ItemKNN and the counting yardsticks: recbole-vq compare benchmarks/scientific.yaml
title: Sequential, hashing and counting models on Amazon Scientific
datasets: [Scientific]
baseline: ItemKNN
models:
  VQRank:
  VQRecPlus:
  DLPRPlus:
  ItemKNN: {k: 917, shrink: 100.0}      # from `recbole-vq tune --model=ItemKNN --dataset=Scientific --trials=12`
