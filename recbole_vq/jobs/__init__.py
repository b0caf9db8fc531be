"""Whole jobs. `train`, `fit`, `pretrain` and the warm start are thin over one pipeline."""
