# DiscreteMF: a logistic loss on the interactions, and a squared one on all other scores.
unseen_weight: 3.0e-5       # rho
balance_weight: 0.001       # alpha: the pull of both tables of codes to centred columns
decorrelation_weight: 0.001 # beta: their pull to orthogonal columns
warm_start_epochs: 20       # rounds on real numbers, before the first epoch
sweeps: 1                   # passes over a code's bits in one round, at most
epochs: 20                  # rounds on bits
