# MostPop only counts, so it draws no negatives.
train_neg_sample_args: ~
train_batch_size: 1000000
