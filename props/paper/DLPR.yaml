# DLPR with the solver of its paper, and the lists and path of its authors' code.
solver: frank_wolfe
list_positives: 0
list_negatives: 0
negatives_per_positive: 4
ap_cutoff: 10
temperature: 10.0
path_step: 0.2
epochs_per_step: 10
penalty_scale: 1.0
