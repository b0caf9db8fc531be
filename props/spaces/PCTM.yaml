# What `recbole-vq tune --model=PCTM` searches.
transition_window: [1, 3, 5, 10, 20]
lag_power: {low: 0.0, high: 1.5, step: 0.25}
transition_gain: {low: 0.03, high: 30.0, log: True}
history_decay: {low: 0.3, high: 1.0, step: 0.05}
popularity_power: {low: -0.2, high: 0.2, step: 0.02}
