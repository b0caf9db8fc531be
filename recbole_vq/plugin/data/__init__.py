"""Data set classes, the split and the loaders."""
