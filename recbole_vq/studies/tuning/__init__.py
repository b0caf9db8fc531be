"""Searching one model's settings with Optuna."""
