"""The torch modules and losses that train the sequence models."""
