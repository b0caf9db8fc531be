"""From item text to vectors to codes, and their cache."""
