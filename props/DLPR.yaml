# DLPR: smooth AP@K along the convex-to-concave path. paper/DLPR.yaml has the paper's solver and lists.

# The loss
list_loss: smooth_ap        # or pairwise, the paper's ablation PL
ap_cutoff: 10               # K
temperature: 2.0            # tau of the soft sort; longer lists want more
pairwise_temperature: 0.05  # divides the difference of two scores in the pairwise loss

# The lists, drawn afresh for every step
list_positives: 30          # a user with more items has them dealt into several lists; 0 keeps one list per user
list_negatives: 300         # negatives in each list,
negatives_per_positive: 0   # and this many more for each of its positives

# The path, whose end is the end of training
binarisation: path          # or median, the paper's ablation MQ: real vectors, each dimension cut at its median
path_step: 0.02             # d: zeta falls from 1 to -1 by this much at a time
epochs_per_step: 1          # epochs at each zeta
penalty_scale: 0.001        # c in (1 - |zeta|) L + zeta c |B|^2, where L is summed over lists

# The solver
solver: minibatch           # projected Adam, or frank_wolfe
learning_rate: 0.1          # minibatch only
longest_step: 0.25          # frank_wolfe only: the line search starts at this share of the way to the corner
epochs: 1000                # a cap; the path has (2 / path_step - 1) * epochs_per_step, and shrinks to fit
stopping_step: 30           # counted only while every entry is -1 or +1
