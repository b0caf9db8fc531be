# RecGURU: an auto-encoder of histories, and a recommender that reads its user vector.
# paper/RecGURU.yaml has the authors' sizes.

# Each of the encoder, the decoder and the recommender
hidden_size: 128
inner_size: 128
n_layers: 1
n_heads: 1
hidden_dropout_prob: 0.7
attn_dropout_prob: 0.2
layer_norm_eps: 1.0e-12
initializer_range: 0.02
MAX_ITEM_LIST_LENGTH: 50

# Phase 1, before the first epoch
reconstruction_epochs: 1        # passes, at most `epochs`
reconstruction_negatives: 30

# Phase 2, only with a second data set
source_dataset: ~               # its name, under the same data_path
adversarial_epochs: 3           # passes, at most `epochs`
adversarial_learning_rate: 1.0e-4
critic_steps: 5                 # for each step of the auto-encoder
shared_user_weight: 0.0         # pulls together the two vectors of a user whose id is in both data sets

# Phase 3
next_item_loss: pairwise        # or binary, both against the mean of the negatives; or softmax over the catalogue
next_item_negatives: 1
train_neg_sample_args: ~
train_batch_size: 1024          # targets per step
learning_rate: 0.002
stopping_step: 3
weight_averaging: 0.3           # judge and keep an average of the weights over about this share of the latest steps
