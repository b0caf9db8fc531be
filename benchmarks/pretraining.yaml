# recbole-vq pretrain --model=VQRec --config_files=benchmarks/pretraining.yaml --output=runs/pretrained/VQRec
datasets: [Health, Electronics, Electronics2014, Games, Beauty]
text_encoder: sentence-transformers/all-MiniLM-L6-v2
hidden_dropout_prob: 0.2
epochs: 10
valid_users: 1000
