# The DLPR paper's table: recbole-vq compare benchmarks/dlpr_paper.yaml
# But for DCF at 8 bits, models have their defaults, chosen on validation rows at 64 bits. All runs validate on the whole
# catalogue, so the two tables of a code length test the same codes.
title: DLPR, its rivals and its ablations on CiteULike
baseline: DLPR
datasets:
  64 bits among 1 + 99 sampled: &sampled {dataset: citeulike, code_length: 64, eval_args: {mode: {valid: full, test: uni99}}}
  64 bits on the whole catalogue: {dataset: citeulike, code_length: 64}
  32 bits among 1 + 99 sampled: {<<: *sampled, code_length: 32}
  32 bits on the whole catalogue: {dataset: citeulike, code_length: 32}
  16 bits among 1 + 99 sampled: {<<: *sampled, code_length: 16}
  16 bits on the whole catalogue: {dataset: citeulike, code_length: 16}
  8 bits among 1 + 99 sampled: {<<: *sampled, code_length: 8}
  8 bits on the whole catalogue: {dataset: citeulike, code_length: 8}
models:
  DCF:
    datasets:
      64 bits among 1 + 99 sampled:
      64 bits on the whole catalogue:
      32 bits among 1 + 99 sampled:
      32 bits on the whole catalogue:
      16 bits among 1 + 99 sampled:
      16 bits on the whole catalogue:
      # Its penalty is large beside targets of 8, and an eighth of it validates far better.
      8 bits among 1 + 99 sampled: &short {user_balance: 12.5, item_balance: 12.5}
      8 bits on the whole catalogue: *short
  DiscreteMF:
  DRMF:
  DPR:
  DLPR-MQ: {model: DLPR, binarisation: median}
  DLPR-PL: {model: DLPR, list_loss: pairwise}
  DLPR:
  # These two are not in the paper.
  ITQ:
  DLPRPlus:
