# VQRecPlus with one part switched off at a time, and pre-trained by
#   recbole-vq pretrain --model=VQRecPlus --config_files=benchmarks/pretraining.yaml --epochs=4 --output=runs/pretrained/VQRecPlus
title: The parts of VQRecPlus
baseline: VQRecPlus
show_valid: True
datasets:
  Scientific:
  A fifth of Scientific: {dataset: Scientific, train_share: 0.2, eval_step: 2, stopping_step: 1}
models:
  VQRecPlus:
  Pre-trained: {model: VQRecPlus, pretrained: runs/pretrained/VQRecPlus/model, also_from_scratch: False}
  Zero-shot: {model: VQRecPlus, pretrained: runs/pretrained/VQRecPlus/model, epochs: 0, datasets: [Scientific]}
  Untrained: {model: VQRecPlus, epochs: 0, datasets: [Scientific]}
  No words: {model: VQRecPlus, datasets: [Scientific], word_positions: 0}
  No similarity term: {model: VQRecPlus, datasets: [Scientific], similarity_term: False}
  No history term: {model: VQRecPlus, datasets: [Scientific], history_term: False}
  No popularity term: {model: VQRecPlus, datasets: [Scientific], popularity_term: False}
  No centroid projection: {model: VQRecPlus, datasets: [Scientific], centroid_projection: False}
  No whitening: {model: VQRecPlus, datasets: [Scientific], whitening: 0}
  No code dropout: {model: VQRecPlus, datasets: [Scientific], code_dropout_prob: 0}
  No weight averaging: {model: VQRecPlus, datasets: [Scientific], weight_averaging: 0}
