# Binary codes on CiteULike and amazon-book: recbole-vq compare benchmarks/hashing.yaml
# hashing_ials.py adds the float baseline, and hashing_report.py the sampled protocol and the plot.
title: Binary codes
datasets: [citeulike, amazon-book]
baseline: ITQ
show_valid: True
models:
  DLPRPlus: {datasets: {citeulike: {seeds: 3}, amazon-book: }}
  DLPRPlus 256: {model: DLPRPlus, code_length: 256, datasets: [citeulike], seeds: 3}
  DLPR: {datasets: [citeulike], seeds: 3}
  DLPR Frank-Wolfe: {model: DLPR, config_files: [paper/DLPR.yaml], datasets: [citeulike], seeds: 3}
  ITQ: {datasets: {citeulike: {seeds: 3}, amazon-book: }}
  BPR: {datasets: [amazon-book], train_batch_size: 16384, learning_rate: 0.01, epochs: 20, eval_step: 20}

  # Ablations
  DLPR median: {model: DLPR, binarisation: median, datasets: [citeulike]}
  DLPR pairwise: {model: DLPR, list_loss: pairwise, datasets: [citeulike]}
  DLPRPlus no teacher: {model: DLPRPlus, teacher_share: 0.0, datasets: [citeulike]}
  DLPRPlus random start: {model: DLPRPlus, warm_start_epochs: 0, datasets: [citeulike]}

  # Code lengths
  DLPRPlus 8: {model: DLPRPlus, code_length: 8, datasets: [citeulike]}
  DLPRPlus 16: {model: DLPRPlus, code_length: 16, datasets: [citeulike]}
  DLPRPlus 32: {model: DLPRPlus, code_length: 32, datasets: [citeulike]}
  DLPRPlus 128: {model: DLPRPlus, code_length: 128, datasets: [citeulike]}
  DLPR 8: {model: DLPR, code_length: 8, datasets: [citeulike]}
  DLPR 32: {model: DLPR, code_length: 32, datasets: [citeulike]}
  DLPR 256: {model: DLPR, code_length: 256, datasets: [citeulike]}
  ITQ 8: {model: ITQ, code_length: 8, datasets: [citeulike]}
  ITQ 32: {model: ITQ, code_length: 32, datasets: [citeulike]}
  ITQ 256: {model: ITQ, code_length: 256, datasets: [citeulike]}
