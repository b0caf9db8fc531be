"""The values that every layer shares: events, items, a query and settings."""
