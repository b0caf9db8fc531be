# Trending: what sold most, up to the time of the request.
half_life_days: 14.0        # an event's weight halves in this time
