# The DLPR paper's table: recbole-vq compare benchmarks/dlpr_paper.yaml
# Every model has its defaults, which were chosen on validation rows at 64 bits. All runs validate on the whole
# catalogue, so the two tables of a code length test the same codes.
title: DLPR, its rivals and its ablations on CiteULike
baseline: DLPR
datasets:
  64 bits, 1 + 99 sampled: &sampled {dataset: citeulike, code_length: 64, eval_args: {mode: {valid: full, test: uni99}}}
  64 bits, whole catalogue: {dataset: citeulike, code_length: 64}
  32 bits, 1 + 99 sampled: {<<: *sampled, code_length: 32}
  32 bits, whole catalogue: {dataset: citeulike, code_length: 32}
  16 bits, 1 + 99 sampled: {<<: *sampled, code_length: 16}
  16 bits, whole catalogue: {dataset: citeulike, code_length: 16}
  8 bits, 1 + 99 sampled: {<<: *sampled, code_length: 8}
  8 bits, whole catalogue: {dataset: citeulike, code_length: 8}
models:
  DCF:
  DiscreteMF:
  DRMF:
  DPR:
  DLPR-MQ: {model: DLPR, binarisation: median}
  DLPR-PL: {model: DLPR, list_loss: pairwise}
  DLPR:
  # These two are not in the paper.
  ITQ:
  DLPRPlus:
