"""The subclasses of RecBole. Nothing below this package imports it."""
