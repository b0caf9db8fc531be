"""Finding items by the words of a query and by its meaning."""
