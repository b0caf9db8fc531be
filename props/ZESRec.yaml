# ZESRec (Ding et al., 2021), without pre-training. Its one linear map wants gentler training than tables do.

learning_rate: 0.001
hidden_dropout_prob: 0.3
dense_rate_limit: 0.003
