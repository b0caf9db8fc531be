"""Top 10 of a million items through `Recommender.recommend`, against dense search on the same threads.

    python benchmarks/search.py runs/citeulike/model runs/scientific/model

Each folder's catalogue is grown with crosses of its own items: a new item takes every byte of its code from one of two
random real items, and its popularity from the first. The queries are the folder's real users.

Our time is the whole call, from user ids to a table, with their earlier items hidden. The peers are handed a finished
query vector, hide nothing and return item numbers.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import numba
import numpy as np
import torch

import recbole_vq
from recbole_vq.search.bit_index import BitIndex
from recbole_vq.search.ranks import tie_order
from recbole_vq.serving.recommender import State
from recbole_vq.store.folder import ModelFolder, read_folder, write_folder

K = 10
BATCH = 256
SINGLE_QUERIES = 15
ROUNDS = 3

Search = Callable[[np.ndarray], object]
"""Takes rows of the sampled users."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="MODEL")
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--one_query", action="store_true", help="leave the batches out")
    given = parser.parse_args()
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    torch.set_num_threads(threads)
    faiss.omp_set_num_threads(threads)
    for folder in given.folders:
        measure(grown(read_folder(folder), given.items), threads, batches=not given.one_query)


def grown(content: ModelFolder, size: int) -> ModelFolder:
    random, real = np.random.default_rng(0), content.parts["items.safetensors"]
    count, width = real["codes"].shape
    first, second = (np.append(np.arange(count), random.integers(count, size=size - count)) for _ in range(2))
    items = {name: array[first] for name, array in real.items()}
    items["codes"] = np.where(random.integers(2, size=(size, width), dtype=bool), items["codes"], real["codes"][second])
    items["tie_order"] = tie_order(size, 0)
    texts = content.parts["item_texts.json"] + [""] * (size - count)
    parts = {"items.safetensors": items, "item_ids.json": [*map(str, range(size))], "item_texts.json": texts}
    return ModelFolder(content.info, content.parts | parts)


def measure(content: ModelFolder, threads: int, *, batches: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), content)
        model = recbole_vq.load(folder)
    catalogue, scorer, _ = State.of(content)
    size, binary = len(scorer.index), isinstance(scorer.index, BitIndex)
    users = np.random.default_rng(0).choice(len(catalogue.users.ids), BATCH, replace=False)
    names, histories = catalogue.users.ids[users], [catalogue.history(user) for user in users]
    queries = scorer.user_vectors(histories, users)
    vectors = np.concatenate([scorer.item_vectors(block) for block in np.array_split(np.arange(size), 100)])

    # The lists must be those of brute force. A Hamming score is 1/2 + b.d / 2f.
    dots = queries[:SINGLE_QUERIES] @ vectors.T
    for row, history in zip(dots, histories, strict=False):
        row[history] = -np.inf
    truth = torch.from_numpy(dots).topk(K).values.numpy()
    listed = model.recommend(users=names[:SINGLE_QUERIES], k=K, exclude_seen=True)["score"].to_numpy().reshape(-1, K)
    np.testing.assert_allclose(listed, 0.5 + truth / (2 * vectors.shape[1]) if binary else truth, atol=1e-4)

    if not binary:
        # The last column carries the popularity term, which the peers are spared.
        queries, vectors = (np.ascontiguousarray(matrix[:, :-1]) for matrix in (queries, vectors))
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    dense: dict[str, Search] = {
        "faiss `IndexFlatIP`": lambda rows: flat.search(queries[rows], K),
        "torch, one product": lambda rows: torch_top_k(queries[rows], vectors, size),
        "torch, blocks of 16,384 items": lambda rows: torch_top_k(queries[rows], vectors, 2**14),
    }
    ours: dict[str, Search] = {"`recommend`": lambda rows: model.recommend(users=names[rows], k=K, exclude_seen=True)}
    sizes = dict.fromkeys(dense, vectors[0].nbytes) | dict.fromkeys(ours, round(scorer.index.nbytes / size))
    if binary:
        packed, user_codes = faiss.IndexBinaryFlat(vectors.shape[1]), np.packbits(queries > 0, axis=1)
        packed.add(content.parts["items.safetensors"]["codes"])
        ours["faiss `IndexBinaryFlat`"] = lambda rows: packed.search(user_codes[rows], K)
        sizes["faiss `IndexBinaryFlat`"] = packed.code_size
    else:
        network = "its network alone, which the peers are spared"
        ours[network] = lambda rows: scorer.user_vectors([histories[row] for row in rows], users[rows])

    loads = {"one query": [*np.arange(SINGLE_QUERIES)[:, None]]}
    loads |= {f"batch of {BATCH}": [np.arange(BATCH)]} if batches else {}
    times = {load: best_ms(dense | ours, calls) for load, calls in loads.items()}
    print(f"\n{content.info['model']}, {size:,} items, width {vectors.shape[1]}, {threads} threads\n")
    print("| Search | Bytes per item |", *(f"{load}, ms | Speed-up |" for load in loads))
    print("|---|---:|" + "---:|---:|" * len(loads))
    for name in dense | ours:
        cells = [str(sizes.get(name, ""))]
        for ms in times.values():
            cells += [f"{ms[name]:,.2f}", f"{min(ms[peer] for peer in dense) / ms[name]:.1f}" if name in sizes else ""]
        print(f"| {name} |", *(f"{cell} |" for cell in cells))


def torch_top_k(queries: np.ndarray, vectors: np.ndarray, block: int) -> torch.Tensor:
    found = [(torch.from_numpy(queries) @ part.T).topk(K) for part in torch.from_numpy(vectors).split(block)]
    items = torch.cat([best.indices + number * block for number, best in enumerate(found)], dim=1)
    return items.gather(1, torch.cat([best.values for best in found], dim=1).topk(K).indices)


def best_ms(searches: dict[str, Search], calls: list[np.ndarray]) -> dict[str, float]:
    """Each search's best round. They take turns, so that a busy spell of the machine cannot fall on one alone."""
    rounds = [{name: median_ms(search, calls) for name, search in searches.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in searches}


def median_ms(search: Search, calls: list[np.ndarray]) -> float:
    seconds = []
    for rows in calls:
        started = time.perf_counter()
        search(rows)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


if __name__ == "__main__":
    main()
