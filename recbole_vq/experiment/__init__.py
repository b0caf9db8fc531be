"""Whole jobs: a run, pre-training, a comparison, a search for settings."""
