# Defaults shared by the counting models. They only count, so they draw no negatives.
train_neg_sample_args: ~
train_batch_size: 1000000
