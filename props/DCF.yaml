# DCF: least squares on the interactions and on sampled unseen items, under balanced and decorrelated bits.
negatives_per_positive: 1   # unseen items with the target -f, drawn afresh each round; 0 is the authors' loss
user_balance: 100.0         # alpha: the pull of the users' codes to their delegate, and the ridge of the warm start
item_balance: 100.0         # beta, likewise
warm_start_epochs: 20       # rounds on real numbers, before the first epoch
sweeps: 2                   # passes over a code's bits in one round, at most
epochs: 30                  # rounds on bits
