# VQRec pre-trained on the sources of pretraining.yaml, against the same model from scratch, and the paper's ablations.
title: Transfer of VQRec
baseline: From scratch
yardsticks: False
settings:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  exclude_seen: False
datasets:
  Scientific: {seeds: 3}
  Office: {seeds: 3}
  Instruments: {seeds: 3}
  OnlineRetail: {epochs: 6, valid_users: 4000}
  Fifth: {dataset: Scientific, train_share: 0.2, eval_step: 2, stopping_step: 1}
models:
  From scratch: {model: VQRec}
  Pre-trained: &pretrained
    {model: VQRec, pretrained: runs/pretrained/VQRec/model, config_files: transfer/fine_tune.yaml}
  Both recipes with no source:
    model: VQRec
    datasets: [Scientific, Office, Instruments, Fifth]
    config_files: [transfer/pretrain.yaml, transfer/fine_tune.yaml]
    dense_rate_limit: 0.001
  Default fine-tuning: {model: VQRec, datasets: [Scientific, Fifth], pretrained: runs/pretrained/VQRec/model}
  No pull: {<<: *pretrained, datasets: [Fifth], table_pull: 0}
  No fine-tuning: {<<: *pretrained, datasets: [Fifth], epochs: 0, reuse_quantiser: True}
  Source quantiser reused: {<<: *pretrained, datasets: [Fifth], reuse_quantiser: True}
  No alignment: {<<: *pretrained, datasets: [Fifth], align_codes: False}
  Matched by a bijection: {<<: *pretrained, datasets: [Fifth], alignment_epochs: 0}
  Stage 1 from a random start: {<<: *pretrained, datasets: [Fifth], keep_rotation: False, alignment_epochs: 5}
  Random codes: {<<: *pretrained, datasets: [Fifth], random_codes: True}
