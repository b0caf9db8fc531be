"""The user's events and items, which outlive every model."""
