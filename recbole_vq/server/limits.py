"""The sizes past which a request is refused. They are lower than in Python, since other requests wait meanwhile."""

MAX_BODY_BYTES = 4 * 2**20
MAX_BODY_SECONDS = 30
MAX_LIST_LENGTH = 1_000
"""Of `k`, `history`, `candidates`, `events`, `items`, an attribute's values and a search's results."""
MAX_FILTER_LENGTH = 10_000
"""Of `allow` and `deny`."""
MAX_CONDITIONS = 20
MAX_TEXT_LENGTH = 20_000
MAX_WAITING_WRITES = 256
MAX_WORKERS = 256
