"""A run's folder, and what makes one run the same as another."""
