# PCTM (arXiv 2608.19833), with the settings that its paper gives for Amazon Beauty.
transition_window: 10       # W: an item follows another if it comes at most this many places later,
lag_power: 0.5              # and then counts lag^-power
transition_gain: 1.075      # the paper's items / tau
history_decay: 0.6          # each item of the history counts this share of the one after it
popularity_power: -0.04     # lambda
events_per_item: 2000       # of an item's events, only this many of the newest are read
