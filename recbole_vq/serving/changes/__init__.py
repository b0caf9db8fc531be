"""Changing a model folder: events, items, erasures and versions."""
