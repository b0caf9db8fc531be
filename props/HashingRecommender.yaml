# Defaults shared by all models of binary codes.
code_length: 64             # bits per user and item: a multiple of 8, up to 1024
train_neg_sample_args: ~    # these models draw their own negatives
train_batch_size: 1024      # users per step
metrics: [Recall, NDCG, MAP, MRR, Hit, Precision]
