"""Amazon 2014 Office Products, 5-core, from JSON files of sequences and of item fields."""

from pathlib import Path

import pandas as pd
from converting import Tables, events_of, json_object, parser_for, run


def convert(sequences: Path, items: Path) -> Tables:
    events = events_of(json_object(sequences).items(), ordered=True)
    texts = pd.DataFrame.from_dict(json_object(items), orient="index")
    texts["categories"] = texts["categories"].str.replace(",", " ")
    return events, texts[["title", "categories", "brand"]]


if __name__ == "__main__":
    run(convert, parser_for(__doc__, sequences="Office.inter.json", items="Office.item.json"))
