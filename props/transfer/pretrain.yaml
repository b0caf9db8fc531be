# The pre-training of VQRec that carries over best. Go on with fine_tune.yaml.
text_encoder: sentence-transformers/all-MiniLM-L6-v2
quantiser: QuickOPQ
whitening: 1.0
table_start: centroids
table_initializer_range: 1.0   # large tables turn slowly, and so keep the text's similarities
pretrain_loss: softmax
hidden_dropout_prob: 0.2
temperature: 0.07
