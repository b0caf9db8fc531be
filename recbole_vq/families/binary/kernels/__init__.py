"""The compiled loops of the binary models."""
