"""Items' text, from an atomic file or a user's own table."""

from collections.abc import Iterable


def join_text(parts: Iterable[str]) -> str:
    """An item's fields as the one text that is encoded, the same in training and in serving."""
    return ". ".join(filter(None, map(str.strip, parts)))
