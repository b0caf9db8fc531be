"""The second stage: features from the log, and a small network that orders the candidates."""
