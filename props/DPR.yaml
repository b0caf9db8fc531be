# DPR: a squared ranking loss on all pairs of a seen and an unseen item, under balanced and decorrelated bits.
target_margin: 1.0          # T over code_length: how far a seen item should score above an unseen one
user_balance: 0.01          # alpha times the number of users: the pull of the users' codes to their delegate
item_balance: 0.01          # beta times the number of users, likewise
warm_start_epochs: 20       # rounds on real numbers, before the first epoch
sweeps: 2                   # passes over a code's bits in one round, at most
epochs: 10                  # rounds on bits
