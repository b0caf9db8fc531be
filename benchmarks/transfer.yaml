# VQRec pre-trained as pretraining.yaml says, against the same model from scratch, and the paper's ablations.
title: Transfer of VQRec
baseline: From scratch
settings:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  exclude_seen: False
datasets:
  Scientific: {seeds: 3}
  Office:
  Instruments:
  A fifth of Scientific: {dataset: Scientific, train_share: 0.2, eval_step: 2, stopping_step: 1}
  A fifth of Office: {dataset: Office, train_share: 0.2, eval_step: 2, stopping_step: 1}
  OnlineRetail: {epochs: 4}
models:
  From scratch: {model: VQRec}
  Pre-trained: &pretrained {model: VQRec, pretrained: runs/pretrained/VQRec/model}
  No fine-tuning: {<<: *pretrained, datasets: [Scientific], seeds: 1, epochs: 0, reuse_quantiser: True}
  Source quantiser reused: {<<: *pretrained, datasets: [Scientific], seeds: 1, reuse_quantiser: True}
  No alignment: {<<: *pretrained, datasets: [Scientific], seeds: 1, align_codes: False}
  Matched centroids alone: {<<: *pretrained, datasets: [Scientific], seeds: 1, alignment_epochs: 0}
  Stage 1 from a random start:
    {<<: *pretrained, datasets: [Scientific], seeds: 1, keep_rotation: False, alignment_epochs: 5}
  Random codes: {<<: *pretrained, datasets: [Scientific], seeds: 1, random_codes: True}
  Transformer unfrozen: {<<: *pretrained, datasets: [Scientific], seeds: 1, freeze_encoder: False}
  No synthetic negatives:
    {model: VQRec, pretrained: runs/pretrained/VQRec-no-synthetic/model, datasets: [Scientific], seeds: 1}
