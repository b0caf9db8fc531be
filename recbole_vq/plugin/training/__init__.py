"""Trainers and their checkpoints."""
