# What `recbole-vq tune --model=BuyAgain` searches.
repeat_decay: [0.5, 0.7, 0.8, 0.9, 0.95, 1.0]
repeat_half_life_days: [~, 7.0, 30.0, 90.0, 365.0]
