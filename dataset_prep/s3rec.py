"""A data set in S3-Rec's layout, such as its Amazon Beauty and Sports: items in order, with no times and no text."""

from pathlib import Path

from converting import Tables, events_of, parser_for, run, sequences_in


def convert(sequences: Path) -> Tables:
    return events_of(sequences_in(sequences), ordered=False), None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, sequences="lines of `user item item ...`, oldest first"), in_order=True)
