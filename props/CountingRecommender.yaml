# Defaults shared by the counting models. They only count, so they draw no negatives.
train_neg_sample_args: ~
train_batch_size: 1000000

count_people: False         # False is the published formula. `fit` sets True: a user counts once for an item
