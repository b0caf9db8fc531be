"""CiteULike as in the DLPR paper: the users of citeulike-a who have more than ten articles."""

import csv
from pathlib import Path

import pandas as pd
from converting import Tables, events_of, lines, parser_for, run

MIN_ARTICLES = 11


def convert(users: Path, titles: Path) -> Tables:
    # A line's number is its id, and a user's line opens with a count.
    libraries = [(user, line.split()[1:]) for user, line in enumerate(lines(users))]
    events = events_of((library for library in libraries if len(library[1]) >= MIN_ARTICLES), ordered=False)
    # A title that holds a quote is quoted as in CSV.
    plain = [next(csv.reader([line], delimiter="\t"))[0] if line.startswith('"') else line for line in lines(titles)]
    return events, pd.DataFrame({"title": plain}).rename(index=str)


if __name__ == "__main__":
    run(convert, parser_for(__doc__, users="users.dat", titles="one title a line, in the order of the item ids"))
