"""Models that read a history with a network."""
