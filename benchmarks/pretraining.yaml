# recbole-vq pretrain --model=VQRec --config_files=benchmarks/pretraining.yaml --output=runs/pretrained/VQRec
datasets: [Health, Electronics, Beauty, Clothing]
text_encoder: sentence-transformers/all-MiniLM-L6-v2
train_batch_size: 2048
hidden_dropout_prob: 0.2
epochs: 10
