"""What a list is asked for."""

from dataclasses import dataclass

from recbole_vq.corpus.events import Events

NOBODY = -1


@dataclass(frozen=True)
class Query:
    """`history` holds one user's events, oldest first, dislikes included. It may be empty.

    `user` is that user's number, or `NOBODY`. `time` is that of the request; None stands for the log's latest.
    """

    history: Events
    user: int = NOBODY
    time: float | None = None
