"""Models whose users and items are bits."""
