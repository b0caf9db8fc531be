"""The model folder, and recommendations from it."""
