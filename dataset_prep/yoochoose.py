"""The purchases of the RecSys Challenge 2015, where a session is a user."""

from pathlib import Path

from converting import Tables, parser_for, run

from recbole_vq.corpus.readers.logs import read_log


def convert(purchases: Path) -> Tables:
    return read_log(purchases, {"user": "user_id", "item": "item_id", "time": "timestamp"}).events, None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, purchases="a table of user_id, item_id and timestamp"))
