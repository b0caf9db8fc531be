"""Items with no event yet, which are scored from their text and from the items that read like them."""
