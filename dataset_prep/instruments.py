"""Amazon 2018 Musical Instruments, 5-core, from a JSON file of sequences and a table of titles."""

from pathlib import Path

import pandas as pd
from converting import Tables, events_of, json_object, pairs, parser_for, run


def convert(sequences: Path, item2id: Path, titles: Path) -> Tables:
    events = events_of(json_object(sequences).items(), ordered=True)
    by_asin = pairs(titles)
    return events, pd.DataFrame({"title": {item: by_asin.get(asin, "") for asin, item in pairs(item2id).items()}})


if __name__ == "__main__":
    inputs = {"sequences": "Instruments.inter.json", "item2id": "Instruments.item2id", "titles": "ASIN <tab> title"}
    run(convert, parser_for(__doc__, **inputs))
