"""Each text encoder's CPU time on a catalogue, and the accuracy of VQRecPlus on its vectors, with earlier items hidden.

OMP_NUM_THREADS=1 python benchmarks/encoders.py --dataset=Instruments
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import recbole_vq

ENCODERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "google-bert/bert-base-uncased",
]


def encoding_seconds(settings: dict[str, Any]) -> float:
    """Without loading the encoder. It leaves the vectors in the cache."""
    dataset: Any = recbole_vq.create_dataset(recbole_vq.Config("VQRecPlus", config_dict=settings))
    dataset.text_encoder.encode(["This loads it."])
    started = time.process_time()
    dataset.item_vectors()
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--dataset", default="Instruments")
    parser.add_argument("--data_path", default="dataset")
    options = parser.parse_args()
    data = {"dataset": options.dataset, "data_path": options.data_path, "exclude_seen": True, "yardsticks": False}
    print("| Encoder | Encoding, CPU s | Validation N, untrained | Trained | Test R / N |\n|---|--:|--:|--:|---|")
    for encoder in options.encoders:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["RECBOLE_VQ_CACHE"] = folder
            settings = data | {"text_encoder": encoder}
            seconds = encoding_seconds(settings)
            untrained = recbole_vq.train("VQRecPlus", **settings, epochs=0, output=Path(folder, "untrained"))
            trained = recbole_vq.train("VQRecPlus", **settings, output=Path(folder, "trained"))
        valid = " | ".join(f"{run.valid['ndcg@10']:.4f}" for run in (untrained, trained))
        test = " / ".join(f"{trained.test[name]:.4f}" for name in ("recall@10", "ndcg@10"))
        print(f"| `{encoder}` | {seconds:.0f} | {valid} | {test} |", flush=True)


if __name__ == "__main__":
    main()
