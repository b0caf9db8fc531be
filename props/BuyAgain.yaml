# BuyAgain: the user's own most-bought items, and then best-sellers.
repeat_decay: 1.0           # each basket counts this share of the one after it
repeat_half_life_days: ~    # and a purchase's weight halves in this time

exclude_seen: False
