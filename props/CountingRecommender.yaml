# Defaults shared by the counting models. They only count, so they draw no negatives.
train_neg_sample_args: ~
train_batch_size: 1000000

count_people: False         # True counts a user once for an item, and is what `fit` trains. False is as published
