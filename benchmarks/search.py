"""Top 10 of a million items through `Recommender.recommend`, against dense search on the same threads.

    python benchmarks/search.py runs/citeulike/model runs/scientific/model

Each folder's catalogue is grown with crosses of its own items: a new item takes every byte of its code from one of two
random real items, and its popularity from the first. With `--real_codes` it takes the first one's whole code, so the
scores are spread as real ones are. With `--titles`, item codes are those of the real titles in other .item files, and
then of those titles' vectors with noise added. The queries are the folder's real users, and any ranker is left out.

Our time is the whole call, from user ids to a table, with their earlier items hidden. The peers are handed a finished
query vector, hide nothing and return item numbers.
"""

import argparse
import csv
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import torch

from recbole_vq.codes.quantiser import Quantiser
from recbole_vq.codes.text import TextEncoder
from recbole_vq.codes.words import word_codes
from recbole_vq.corpus.items import Items
from recbole_vq.families.learned import LearnedScorer
from recbole_vq.families.query import Query
from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.families.search.ranks import tie_order
from recbole_vq.kernels.threads import thread_count
from recbole_vq.serving.recommender import Recommender
from recbole_vq.serving.scoring import inputs_in
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.folder import read_folder, write_folder

K = 10
BATCH = 256
SINGLE_QUERIES = 15
ROUNDS = 3
NOISE = 0.3
"""Its length, as a share of the spread of the titles' vectors."""

Search = Callable[[np.ndarray], object]
"""Takes rows of the sampled users."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="MODEL")
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--one_query", action="store_true", help="leave the batches out")
    parser.add_argument("--real_codes", action="store_true", help="repeat the real codes, and cross none")
    parser.add_argument("--titles", type=Path, nargs="+", default=[], metavar="ITEM_FILE")
    given = parser.parse_args()
    threads = thread_count()
    torch.set_num_threads(threads)
    faiss.omp_set_num_threads(threads)
    for folder in given.folders:
        content = grown(read_folder(folder), given.items, crosses=not given.real_codes, titles=given.titles)
        measure(content, threads, batches=not given.one_query)


def grown(content: ModelFolder, size: int, *, crosses: bool, titles: Sequence[Path] = ()) -> ModelFolder:
    random, real = np.random.default_rng(0), content.arrays["items"]
    count, width = real["codes"].shape
    first, second = (np.append(np.arange(count), random.integers(count, size=size - count)) for _ in range(2))
    items = {name: real[name][first] for name in ("codes", "training_counts")}
    if titles:
        items["codes"][count:] = codes_of_titles(content, titles, size - count)
    elif crosses:
        from_second = random.integers(2, size=(size, width), dtype=bool)
        items["codes"] = np.where(from_second, real["codes"][second], items["codes"])
    arrays = {part: own for part, own in content.arrays.items() if part != "ranker"}
    catalogue = Items([*map(str, range(size))], content.items.texts[:count] + [""] * (size - count))
    corpus = replace(content.corpus, items=catalogue, retired=np.zeros(size, dtype=bool))
    version = Version.of(corpus, content.info, {**arrays, "items": items}, tie_order(size, 0))
    inputs = inputs_in(ModelFolder(corpus, version))
    return ModelFolder(corpus, version.with_parts(family_of(inputs.family).with_derived(inputs)))


def codes_of_titles(content: ModelFolder, files: Sequence[Path], size: int) -> np.ndarray:
    tables = (pd.read_csv(file, sep="\t", quoting=csv.QUOTE_NONE, dtype=str) for file in files)
    titles = pd.concat(table["title:token_seq"] for table in tables).dropna().unique().tolist()
    vectors = TextEncoder(**content.info["text_encoder"]).encode(titles)
    quantiser, random = Quantiser.from_tensors(content.arrays["quantiser"]), np.random.default_rng(0)
    codes, spread = [quantiser.encode(vectors)], NOISE * vectors.std(0).mean()
    while len(codes) * len(vectors) < size:
        codes.append(quantiser.encode(vectors + spread * random.standard_normal(vectors.shape, dtype=np.float32)))
    print(f"{len(titles):,} real titles")
    if (lexicon := content.arrays["quantiser"].get("lexicon")) is not None:
        words = word_codes(lexicon, titles)
        codes = [np.hstack([quantised, words]) for quantised in codes]
    return np.concatenate(codes)[:size]


def measure(content: ModelFolder, threads: int, *, batches: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), content)
        compare(Recommender(folder), content, threads, batches=batches)


def compare(model: Recommender, content: ModelFolder, threads: int, *, batches: bool) -> None:
    inputs, codes = inputs_in(content), content.arrays["items"]["codes"]
    scorer, size, binary = build_scorer(inputs), len(codes), inputs.family == "bits"
    assert isinstance(scorer, LearnedScorer)
    users = np.random.default_rng(0).choice(len(content.user_ids), BATCH, replace=False)
    names = np.array(content.user_ids, dtype=object)[users]
    histories = [scorer.readable(Query(inputs.log.history(user))) for user in users]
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
    # Beside its code, an index holds an item's tie order and, for item codes, its norm, popularity and number.
    sizes = dict.fromkeys(dense, vectors[0].nbytes) | dict.fromkeys(ours, codes.shape[1] + (4 if binary else 16))
    if binary:
        packed, user_codes = faiss.IndexBinaryFlat(vectors.shape[1]), np.packbits(queries > 0, axis=1)
        packed.add(codes)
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
    # On one thread, CPU time leaves out what a shared machine spends on others.
    clock, seconds = time.perf_counter if thread_count() > 1 else time.process_time, []
    for rows in calls:
        started = clock()
        search(rows)
        seconds.append(clock() - started)
    return 1000 * statistics.median(seconds)


if __name__ == "__main__":
    main()
