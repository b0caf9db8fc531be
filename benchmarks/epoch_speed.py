"""One training pass of VQRec against RecBole's and RecTools' SASRec, at the same width and depth.

python benchmarks/epoch_speed.py --dataset=Scientific --rectools_python=rectools-env/bin/python
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from recbole.trainer import Trainer

from recbole_vq import Config, create_dataset, data_preparation, get_trainer
from recbole_vq.plugin.compat.tensorboard import tensorboard_in
from recbole_vq.plugin.data.split import Stage

SIZES = {"hidden_size": 300, "inner_size": 256, "n_layers": 2, "n_heads": 2, "MAX_ITEM_LIST_LENGTH": 50}


def training_data(model: str, **settings: Any) -> tuple[Config, Any]:
    config = Config(model, config_dict=SIZES | settings)
    return config, data_preparation(config, create_dataset(config))[0]


def vqrec_seconds(**settings: Any) -> float:
    """The median of five passes."""
    config, train = training_data("VQRec", epochs=5, **settings)
    trainer = get_trainer(config)(config, config.model_class(config, train.dataset))
    trainer.fit(train, saved=False)
    return statistics.median(entry["seconds"] for entry in trainer.history)


def recbole_seconds(**settings: Any) -> float:
    """One pass of RecBole's own model, loader and trainer, in batches of 256."""
    config, train = training_data("SASRec", train_batch_size=256, **settings)
    with tensorboard_in(None):
        trainer = Trainer(config, config.model_class(config, train.dataset))
    started = time.perf_counter()
    trainer._train_epoch(train, 0)
    return time.perf_counter() - started


def rectools_seconds(python: str, **settings: Any) -> float:
    split = create_dataset(Config("MostPop", config_dict=settings)).split
    events = Path(settings["checkpoint_dir"], "events.npy")
    np.save(events, np.stack([split.users, split.items])[:, split.stages == Stage.TRAIN])
    sizes = (str(SIZES[key]) for key in ("hidden_size", "n_layers", "n_heads", "MAX_ITEM_LIST_LENGTH"))
    command = [python, str(Path(__file__).with_name("rectools_sasrec.py")), str(events), *sizes]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="Scientific")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--item_index", help="a faiss index of the items' codes, to save encoding their text")
    parser.add_argument("--rectools_python", help="the Python of an environment with rectools[torch]")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = {"dataset": options.dataset, "data_path": options.data_path, "checkpoint_dir": folder, "use_gpu": False}
        ours = {amp: vqrec_seconds(**data, item_index=options.item_index, enable_amp=amp) for amp in ("auto", False)}
        seconds = {"VQRec": ours["auto"], "VQRec, float32": ours[False], "RecBole's SASRec": recbole_seconds(**data)}
        if options.rectools_python:
            seconds["RecTools' SASRec"] = rectools_seconds(options.rectools_python, **data)
    print("| | Seconds | Times VQRec's | Times VQRec's in float32 |\n|---|---:|---:|---:|")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} | {taken / ours['auto']:.1f} | {taken / ours[False]:.1f} |")


if __name__ == "__main__":
    main()
