# UniSRec (Hou et al., KDD 2022), inductive and without pre-training.

n_exps: 8                   # experts in the adaptor
adaptor_dropout_prob: 0.2
dense_rate_limit: 0.003
