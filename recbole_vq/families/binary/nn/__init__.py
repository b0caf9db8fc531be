"""The torch modules and losses that train binary codes."""
