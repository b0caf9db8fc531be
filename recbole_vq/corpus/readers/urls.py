"""Telling a database's URL from a file's name, and keeping it out of messages, since it may hold a password."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# A scheme has two letters or more, unlike a Windows drive. `Path` leaves only one of its slashes.
_SCHEME = re.compile(r"[A-Za-z][\w+.:-]+:(?=[/\\])")


def is_url(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and bool(_SCHEME.match(os.fspath(given)))


def scheme_only(url: str | os.PathLike[str]) -> str:
    """All that is safe to show of a URL that has not been parsed."""
    return f"{os.fspath(url).partition(':')[0]}://..."


def without_urls(message: str, arguments: Iterable[str]) -> str:
    """`message`, without those URLs among a command's `arguments` that can hold a password."""
    for argument in arguments:
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if is_url(value) and re.search("[@?]", value):
            for spelling in (value, repr(value)[1:-1], str(Path(value))):
                message = message.replace(spelling, scheme_only(value))
    return message
