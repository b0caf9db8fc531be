# What `recbole-vq tune --model=Trending` searches.
half_life_days: {low: 0.5, high: 1000.0, log: True}
