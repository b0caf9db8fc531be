# VQRecPlus. It inherits VQRec.yaml; each part beyond the paper has its switch here.

text_encoder: sentence-transformers/all-MiniLM-L6-v2
item_embedding: codes       # or ids: a vector per item and no text, for comparison
quantiser: QuickOPQ
whitening: 1.0
word_positions: 16          # further bytes of a code, each of which names one of 255 words of the items' text
centroid_projection: True   # add a learned projection of the code's centroids to the item vector
code_dropout_prob: 0.4      # of code positions
similarity_term: True       # a learned multiple of the item's cosine with a fading sum of the history's items
history_term: True          # a learned score, by lag, for items already in the history
popularity_term: True       # a learned multiple of log(1 + training interactions)

table_start: random
table_initializer_range: 0.02
table_pull: 0.0
temperature: 0.1
attn_dropout_prob: 0.2
hidden_dropout_prob: 0.4
learning_rate: 0.002
table_rate_factor: 8.0
dense_rate_limit: 0.002
stopping_step: 1

pretrain_loss: softmax
fresh_tables: True
freeze_encoder: False
scale_table_rate: False
also_from_scratch: True
