# Trending: what sold most, up to the time of the request. Validation chooses a setting that is ~.
half_life_days: ~           # an event's weight halves in this time
latest_items: 0             # how many of the user's latest items come first, where earlier items are listed
