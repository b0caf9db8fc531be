# DRMF: a logistic loss on pairs of a seen and an unseen item, with self-pacing.
negatives_per_positive: 2   # pairs for each interaction, drawn afresh each round
unpaced_epochs: 2           # rounds on all pairs; after them a pair counts only if its loss is below gamma,
pace_start: 0.15            # which starts at this
pace_growth: 1.5            # and grows by this factor every two rounds
warm_start_epochs: 20       # rounds on real numbers, before the first epoch; 0 starts at random, as the authors do
user_ridge: 0.15            # the ridge of those rounds, times negatives_per_positive
item_ridge: 0.15
sweeps: 1                   # passes over a code's bits in one round, at most
epochs: 18                  # rounds on bits
stopping_step: 18           # the later stages bring new pairs
