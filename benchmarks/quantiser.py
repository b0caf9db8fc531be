"""CPU time and distortion of fitting `QuickOPQ`, against faiss's OPQ.

    OMP_NUM_THREADS=1 python benchmarks/quantiser.py dataset/Beauty/Beauty.item

The peer has the settings of `--quantiser=OPQ`: ten rotations from a random one, then 25 passes of k-means. It is handed
whitened vectors, where our time includes the whitening. Distortion is the share of the variance that codes lose.
"""

import argparse
import csv
import os
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
import pandas as pd

from recbole_vq.codes.quantiser import Quantiser, fit_quantiser
from recbole_vq.codes.text import TextEncoder

POSITIONS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path, help="an .item file with a title")
    parser.add_argument("--text_encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--held_out", type=int, default=500, help="items that neither fit sees")
    given = parser.parse_args()
    titles = pd.read_csv(given.items, sep="\t", quoting=csv.QUOTE_NONE, dtype=str)["title:token_seq"].dropna()
    vectors = np.random.default_rng(0).permutation(TextEncoder.resolve(given.text_encoder).encode(titles.tolist()))
    new, known = np.split(vectors, [given.held_out])
    print(f"{len(known):,} items of width {known.shape[1]}\n")
    print("| Whitening | Fit | CPU s | Distortion | Of held-out items |\n|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["RECBOLE_VQ_CACHE"] = empty
        fit_quantiser(known[:50], kind="QuickOPQ", positions=POSITIONS, whitening=0, seed=0)  # Compiles the kernels.
        for whitening in (1.0, 0.0):
            compare(known, new, whitening)


def compare(known: np.ndarray, new: np.ndarray, whitening: float) -> None:
    started = time.process_time()
    ours = fit_quantiser(known, kind="QuickOPQ", positions=POSITIONS, whitening=whitening, seed=0)
    between = time.process_time()
    peer = fitted_by_faiss(known, ours)
    ended = time.process_time()
    for name, quantiser, seconds in ("ours", ours, between - started), ("faiss", peer, ended - between):
        errors = " | ".join(f"{distortion(quantiser, vectors):.4f}" for vectors in (known, new))
        print(f"| {whitening:g} | {name} | {seconds:.2f} | {errors} |", flush=True)


def fitted_by_faiss(vectors: np.ndarray, space: Quantiser) -> Quantiser:
    """faiss starts from a random rotation, so it takes nothing from `space` but the whitening."""
    whitened = space.project(vectors)
    width = whitened.shape[1]
    first, last = (faiss.ProductQuantizer(width, POSITIONS, 8) for _ in range(2))
    optimised = faiss.OPQMatrix(width, POSITIONS)
    optimised.pq, optimised.niter, optimised.niter_pq_0 = first, 10, 10
    optimised.train(whitened)
    rotation = faiss.vector_to_array(optimised.A).reshape(width, width).T
    last.train(whitened @ rotation)
    centroids = faiss.vector_to_array(last.centroids).reshape(POSITIONS, 256, -1)
    return Quantiser(space.transform @ rotation, space.offset @ rotation, centroids)


def distortion(quantiser: Quantiser, vectors: np.ndarray) -> float:
    projected = quantiser.project(vectors)
    decoded = quantiser.centroids[np.arange(POSITIONS), quantiser.encode(vectors)].reshape(projected.shape)
    return float(np.square(projected - decoded).sum() / np.square(projected).sum())


if __name__ == "__main__":
    main()
