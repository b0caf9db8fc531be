"""A data set in the pre-split layout of UniSRec and VQ-Rec, such as Scientific, as plain interactions."""

from pathlib import Path

from converting import Tables, find, pairs, parser_for, run

from recbole_vq.corpus.readers.atomic import read_atomic
from recbole_vq.corpus.readers.histories import unroll_histories


def convert(folder: Path) -> Tables:
    paths = [find(folder, f"*.{part}.inter") for part in ("train", "valid", "test")]
    frames = [read_atomic(path, columns=["user_id", "item_id_list", "item_id"]) for path in paths]
    events = unroll_histories(frames, user="user_id", item="item_id", history="item_id_list", names=[*map(str, paths)])
    events["timestamp"] = events.groupby("user_id").cumcount()
    # The integer ids are kept, because the authors' vectors and faiss indexes are keyed by them.
    index = pairs(find(folder, "*.item2index"))
    texts = read_atomic(find(folder, "*.text"), columns=["item_id", "text"])
    texts = texts[texts["item_id"].isin(index)]
    return events, texts.set_index(texts["item_id"].map(index))[["text"]]


if __name__ == "__main__":
    run(convert, parser_for(__doc__, folder="holds NAME.{train,valid,test}.inter, NAME.text and NAME.item2index"))
