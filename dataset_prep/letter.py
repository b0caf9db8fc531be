"""A data set in LETTER's layout. Items keep the ids that key its index.json, which --item_codes reads."""

from pathlib import Path

from converting import Tables, events_of, json_object, parser_for, run

from recbole_vq.errors import DataError


def convert(sequences: Path) -> Tables:
    by_user = json_object(sequences)
    for user, items in by_user.items():
        if not (isinstance(items, list) and all(type(item) is int for item in items)):
            raise DataError(f"{sequences}: {user!r} has no list of item numbers. Pass NAME.inter.json.")
    return events_of(by_user.items(), ordered=False), None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, sequences='NAME.inter.json: {"user": [item, ...]}, oldest first'), in_order=True)
