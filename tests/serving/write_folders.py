"""Writes the tiny model folders of the current format version, and the lists that they gave.

    PYTHONPATH=tests python tests/serving/write_folders.py

Run it once for each new format version. The folders of a released version stay as they are: they prove that later
releases still read them.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from planted import write_ring

import recbole_vq
from recbole_vq.serving.changes.removing_events import remove_events
from recbole_vq.serving.changes.signing_in import merge_user
from recbole_vq.serving.service import Service
from recbole_vq.store.manifest import FORMAT_VERSION

TINY = {"hidden_size": 8, "inner_size": 8, "code_positions": 4, "train_batch_size": 64, "hidden_dropout_prob": 0.0}


def change(folder):
    """Some changes are folded into the snapshot by the erasure, and the others stay in the journal."""
    service = Service(folder)
    service.record([{"user_id": "u1", "item_id": "i30", "time": 20, "id": "first"}])
    merge_user(service.source, "u10", "u11")
    remove_events(service.source, users="u12", items=service.history("u12")[0]["item_id"])
    service.remove_users("u2")
    merge_user(service.source, "visitor", "u13")
    service.record([{"user_id": user, "item_id": "unseen", "time": 21} for user in ("u1", "newcomer")])
    service.remove_items("i3")
    if folder.name == "VQRecPlus":
        service.add_items({"added": "white kettle"}, vectors=np.ones((1, 16)))


def main():
    home = Path(__file__).resolve().parent / f"format_{FORMAT_VERSION}"
    shutil.rmtree(home, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        vectors = write_ring(Path("dataset"), users=60)["item_vectors"]
        for name, settings in {"VQRecPlus": {**TINY, "item_vectors": vectors}, "DLPRPlus": {}}.items():
            run = recbole_vq.train(name, dataset="ring", output=name, epochs=30, **settings)
            change(folder := shutil.copytree(run.output / "model", home / name))
            (folder / ".lock").unlink()
            model = recbole_vq.load(folder)
            lists = [model.recommend(users="u1", k=5), model.recommend(history=["i1", "i2"], k=5)]
            pd.concat(lists).to_csv(home / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
