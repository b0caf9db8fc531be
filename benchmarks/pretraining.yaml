# recbole-vq pretrain --model=VQRec --config_files=benchmarks/pretraining.yaml --output=runs/pretrained/VQRec
# transfer.yaml also wants VQRec-no-synthetic beside it, with --synthetic_share=0.
# vqrecplus_parts.yaml wants VQRecPlus, with --model=VQRecPlus --epochs=4.
datasets: [Health, Electronics, Beauty, Clothing]
text_encoder: sentence-transformers/all-MiniLM-L6-v2
train_batch_size: 2048
hidden_dropout_prob: 0.2
epochs: 10
