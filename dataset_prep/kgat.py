"""A data set in KGAT's layout, such as amazon-book, with its train and test files joined."""

from pathlib import Path

from converting import Tables, events_of, parser_for, run, sequences_in


def convert(train: Path, test: Path) -> Tables:
    return events_of([*sequences_in(train), *sequences_in(test)], ordered=False), None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, train="train.txt, with lines of `user item item ...`", test="test.txt"))
