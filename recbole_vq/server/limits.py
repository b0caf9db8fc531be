"""The sizes past which a request is refused. They are lower than in Python, since other requests wait meanwhile."""

MAX_BODY_BYTES = 4 * 2**20
MAX_BODY_SECONDS = 30
MAX_LIST_LENGTH = 1_000
"""Of `history`, `events`, `items` and a search's results. An option of a list declares its own."""
MAX_AUDIENCE = 10_000
MAX_TEXT_LENGTH = 20_000
MAX_PLACEMENT_LENGTH = 100
MAX_WAITING_WRITES = 256
MAX_WAITING_SEARCHES = 256
MAX_WORKERS = 256
