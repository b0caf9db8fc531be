"""The kinds of servable model. Each owns its settings, its stored arrays and its scorer."""
