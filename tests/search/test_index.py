import os
import platform
import subprocess
import sys

import faiss
import llvmlite.binding
import numba
import numpy as np
import pytest

from recbole_vq.families.binary.bit_index import BitIndex
from recbole_vq.families.search import index as index_module
from recbole_vq.families.search.index import Shifts
from recbole_vq.families.sequence.codes import CodeSpace
from recbole_vq.families.sequence.search.code_index import CodeIndex, Lookups


@pytest.fixture(params=["all scores", "scan", "scan in tiles and threads"])
def route(request, monkeypatch):
    monkeypatch.setattr(index_module, "FEW_SCORES", 2**40 if request.param == "all scores" else 0)
    if request.param == "scan in tiles and threads":
        monkeypatch.setattr(index_module, "_TILE_BYTES", 1)
        monkeypatch.setattr(index_module, "_BYTES_PER_THREAD", 1)
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
        monkeypatch.setenv("NUMBA_NUM_THREADS", "3")


def bit_case(random, items, queries):
    width = random.choice([1, 3, 8, 9, 32])
    codes, asked = (random.integers(256, size=(rows, width), dtype=np.uint8) for rows in (items, queries))
    equal = (np.unpackbits(asked, axis=1)[:, None] == np.unpackbits(codes, axis=1)).mean(2)
    return BitIndex(codes, random.permutation(items)), asked, equal


def code_case(random, items, queries):
    """Multiples of 1/64 add up exactly in any order, so the naive scores have the very same ties."""
    positions = random.choice([1, 4, 32, 300])
    codes = random.integers(256, size=(items, positions), dtype=np.uint8)[random.integers(items, size=items)]
    spread = random.choice([0, 3, 500])
    tables = (random.integers(-spread, spread + 1, size=(queries, positions, 256)) / 64).astype(np.float32)
    scales, biases = random.choice([0, 0.5, 1, 2], items), random.choice([-1, 0, 0.25], items)
    biased = bool(random.integers(2))
    scores = tables[:, np.arange(positions), codes].sum(2, dtype=np.float64) * scales + biased * biases
    return CodeIndex(codes, scales, biases, random.permutation(items)), Lookups(tables, biased), scores


@pytest.mark.parametrize("case", [bit_case, code_case])
def test_search_equals_brute_force(case, route):
    for seed in range(40):
        random = np.random.default_rng(seed)
        items, queries, k = random.choice([1, 63, 64, 513, 1700]), random.choice([1, 5]), random.choice([1, 10, 2000])
        index, asked, truth = case(random, items, queries)
        allowed = random.random(items) < random.choice([0.01, 0.7, 1])
        rows, columns = random.integers(queries, size=30), random.integers(items, size=30)
        amounts = random.choice([-np.inf, -8, 512], 30)
        np.add.at(truth, (rows, columns), amounts)
        truth[:, ~allowed] = -np.inf

        found = index.search(asked, k, allowed=allowed, shifts=Shifts.summed(queries, rows, columns, amounts))
        for scores, listed, values in zip(truth, *found, strict=True):
            best = sorted(np.flatnonzero(scores > -np.inf), key=lambda item: (-scores[item], index.priority[item]))[:k]
            assert listed[values > -np.inf].tolist() == best, seed
            np.testing.assert_allclose(values[: len(best)], scores[best], atol=2e-4)


@pytest.mark.parametrize("outlier", [0, 1e4])
def test_the_byte_bound_loses_no_item_among_near_ties(outlier):
    """An outlying entry makes the bytes coarse, and a large offset makes float32 round."""
    random = np.random.default_rng(0)
    codes = random.integers(256, size=(20_000, 32), dtype=np.uint8)
    tables = (100 + 1e-3 * random.standard_normal((4, 32, 256))).astype(np.float32)
    tables[:, 0, 0] -= outlier
    index = CodeIndex(codes, 1 + 1e-6 * random.random(20_000), np.zeros(20_000), np.arange(20_000))
    found = index.search(Lookups(tables), 50, allowed=np.ones(20_000, dtype=bool), shifts=no_shifts(4))
    scores = index.scores(Lookups(tables))
    np.testing.assert_array_equal(found.items, np.argsort(-scores, kind="stable")[:, :50])


@pytest.mark.parametrize(("mean", "biased"), [(0, True), (0, False), (-1, True)])
def test_blocks_that_are_dismissed_early_hold_none_of_the_best(mean, biased, route):
    """Most biases are far below the best, and a few of those items have codes that make up for it."""
    random = np.random.default_rng(0)
    codes = random.integers(256, size=(30_000, 8), dtype=np.uint8)
    tables = (mean + random.standard_normal((3, 8, 256))).astype(np.float32)
    scales, biases = random.uniform(0.8, 1.2, 30_000), random.exponential(2, 30_000)
    planted = np.argsort(biases)[::1000]
    codes[planted] = tables.argmax(2)[np.arange(30) % 3]
    index = CodeIndex(codes, scales, biases, np.arange(30_000))
    found = index.search(Lookups(tables, biased), 20, allowed=np.ones(30_000, dtype=bool), shifts=no_shifts(3))
    scores = tables[:, np.arange(8), codes].sum(2) * scales + biased * biases
    np.testing.assert_array_equal(found.items, np.argsort(-scores)[:, :20])
    assert np.isin(found.items, planted[:15]).any(1).all()


@pytest.mark.parametrize("spreads", [np.ones(32), np.linspace(0.6, 1.8, 32), 0.5 ** np.arange(32)])
def test_no_item_is_lost_however_unequal_the_positions(spreads):
    table = (spreads[:, None] * np.random.default_rng(0).standard_normal((32, 256))).astype(np.float32)
    codes = np.random.default_rng(1).integers(256, size=(3000, 32), dtype=np.uint8)
    # Most are a best code with one position changed, so their sums lie close together and far above the usual.
    codes[:2000] = np.where(np.eye(32, dtype=bool)[np.arange(2000) % 32], codes[:2000], table.argmax(1))
    index = CodeIndex(codes, np.ones(3000), np.zeros(3000), np.arange(3000))
    queries = Lookups(np.stack([table, -table] * 6))
    found = index.search(queries, 500, allowed=np.ones(3000, dtype=bool), shifts=no_shifts(12))
    np.testing.assert_array_equal(found.items, np.argsort(-index.scores(queries), kind="stable")[:, :500])


@pytest.mark.parametrize("queries", [1, 8, 9])
def test_look_up_tables_give_the_cosines_for_few_queries_and_for_many(queries):
    random = np.random.default_rng(0)
    tables = random.standard_normal((3, 256, 21), dtype=np.float32)
    codes = random.integers(256, size=(500, 3), dtype=np.uint8)
    asked = random.standard_normal((queries, 21), dtype=np.float32)
    vectors = tables[np.arange(3), codes].mean(1)
    norms = np.linalg.norm(vectors, axis=1)
    space = CodeSpace(codes, tables, norms, np.zeros(500), np.arange(500))
    scores = space.index.scores(space.probes(asked, biased=False))
    np.testing.assert_allclose(scores, asked @ vectors.T / norms, atol=1e-5)


def test_bit_scores_are_those_of_faiss():
    codes = np.random.default_rng(0).integers(256, size=(20_000, 8), dtype=np.uint8)
    peer = faiss.IndexBinaryFlat(64)
    peer.add(codes)
    index = BitIndex(codes, np.arange(20_000))
    found = index.search(codes[:7], 10, allowed=np.ones(20_000, dtype=bool), shifts=no_shifts(7))
    np.testing.assert_array_equal(64 * (1 - found.scores), peer.search(codes[:7], 10)[0])


def test_an_index_gives_its_codes_back_and_holds_little_else():
    codes = np.random.default_rng(0).integers(256, size=(5120, 32), dtype=np.uint8)
    items, zeros = np.array([5119, 0, 700]), np.zeros(5120)
    # An index of item codes also refers to the caller's own array of them.
    for index, stored, size in [
        (CodeIndex(codes, zeros, zeros, zeros), codes, 48 + 32),
        (BitIndex(codes[:, :8], zeros), codes[:, :8], 12),
    ]:
        np.testing.assert_array_equal(index.codes(items), stored[items])
        assert size * 5120 <= index.nbytes < (size + 0.25) * 5120


@pytest.mark.parametrize(
    ("processor", "features", "instruction"),
    [("generic", "", "neon.tbl4")]
    if platform.machine().lower() in ("aarch64", "arm64")
    else [("generic", "", None), ("x86-64-v3", "", "avx2.pshuf.b"), ("x86-64-v4", "+avx512vbmi", "vpermi2var")],
)
def test_the_bound_holds_and_is_tight_on_each_kind_of_processor(processor, features, instruction):
    if processor != "generic" and not llvmlite.binding.get_host_cpu_features().get(features[1:] or "avx2"):
        pytest.skip("This processor lacks the instruction.")
    script = f"""
import numba, numpy as np
from recbole_vq.families.sequence.search.byte_sums import byte_sums, round_up
kernel = numba.njit(lambda table, blocks, order, start, stop, out: byte_sums(table, blocks, 2, order, start, stop, out))
random = np.random.default_rng(0)
for positions in (1, 17, 18, 40, 300):
    blocks = random.integers(256, size=(3, positions, 64), dtype=np.uint8)
    # A few distinct values in the upper part of the range, so that an entry read from the wrong place shows.
    table = random.choice(np.float32([-1, 0.5, 1, 2, 3]), (positions, 256), p=[0.02, 0.2, 0.2, 0.2, 0.38])
    small, out = np.empty((positions, 256), dtype=np.uint8), np.zeros(64, dtype=np.uint16)
    order, bases = np.empty(positions, dtype=np.intp), np.empty(positions + 1, dtype=np.float32)
    step = round_up(table, small, order, bases)
    entries = np.take_along_axis(table, blocks[2], axis=1)
    for start, stop in (0, positions // 9), (positions // 9, positions):
        kernel(small, blocks, order, start, stop, out)
        read = entries[order[:stop]]
        excess = bases[stop] + step * out - read.sum(0) - 3 * (positions - stop)
        assert (excess >= 0).all(), positions
        assert (excess <= step * stop + 1.6 * (read < 0).sum(0) + 0.2).all() and step < 0.2, positions
code = kernel.inspect_llvm(kernel.signatures[0])
assert next((name for name in ("vpermi2var", "avx2.pshuf.b", "neon.tbl4") if name in code), None) == {instruction!r}
"""
    machine = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], env=os.environ | machine, check=True)


def no_shifts(queries):
    return Shifts.summed(queries, *np.zeros((3, 0), dtype=np.int64))
