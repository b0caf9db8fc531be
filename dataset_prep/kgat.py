"""A data set in KGAT's layout, such as amazon-book, with its train and test files joined."""

from pathlib import Path

from converting import Tables, events_of, lines, parser_for, run


def convert(train: Path, test: Path) -> Tables:
    rows = (line.split() for path in (train, test) for line in lines(path))
    return events_of(((row[0], row[1:]) for row in rows if row), ordered=False), None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, train="train.txt, with lines of `user item item ...`", test="test.txt"))
