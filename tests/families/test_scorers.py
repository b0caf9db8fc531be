import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from families.invented import PLUS, USERS, WIDTH, bits, query, sequence, torch_scores

from recbole_vq import ModelFolderError, SettingsError
from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.families.scorer import Reason
from recbole_vq.families.search import index

MANY = 1100
"""More than twice as many items as the tables have rows, so that codes are searched as codes."""
CASES = {
    "few codes": lambda **given: sequence(**PLUS, **given)[0],
    "many codes": lambda **given: sequence(items=MANY, **PLUS, **given)[0],
    "vectors": lambda **given: sequence("linear", **given)[0],
    "bits": bits,
}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("codes", {}),
        ("codes", PLUS),
        ("codes", PLUS | {"items": MANY}),
        ("codes", PLUS | {"n_layers": 3, "n_heads": 4, "layer_norm_eps": 0.1}),
        ("codes", PLUS | {"sequence_encoder": "GRU"}),
        ("linear", {"sequence_encoder": "GRU", "n_layers": 2}),
        ("mixture", {"n_layers": 2, "n_heads": 1}),
    ],
)
def test_scores_are_those_of_the_torch_network(kind, settings):
    inputs, network, item_rows = sequence(kind, **settings)
    family_of(inputs.family).check(inputs)
    random = np.random.default_rng(0)
    histories = [random.integers(12, size=length) for length in [1, 30, 2, 7, 8, *range(1, 15)]]
    expected = torch_scores(inputs, network, item_rows, histories)
    scorer = build_scorer(inputs)
    np.testing.assert_allclose(scorer.score([*map(query, histories)]).dense(), expected, atol=2e-4)
    np.testing.assert_allclose(scorer.score([query(histories[1])]).dense(), expected[1:2], atol=2e-4)

    units = torch.nn.functional.normalize(network.items(item_rows)).numpy()
    np.testing.assert_allclose(scorer.similar(np.array([3, 5])).dense(), units[[3, 5]] @ units.T, atol=1e-5)


@pytest.mark.parametrize("scan", [False, True])
@pytest.mark.parametrize("uncoded", [0, 4])
@pytest.mark.parametrize("case", CASES)
def test_every_way_to_ask_gives_the_same_scores(case, uncoded, scan, monkeypatch):
    monkeypatch.setattr(index, "FEW_SCORES", 0 if scan else 2**40)
    inputs = CASES[case](uncoded=uncoded)
    total, random = len(inputs.items), np.random.default_rng(1)
    histories = [[3, 4, 3], [], [total - 1], [total - 1, 9, 2], *random.integers(total, size=(3, 12))]
    scores = build_scorer(inputs).score([query(items, user) for user, items in enumerate(histories)])
    dense = scores.dense()
    assert dense.shape == (len(histories), total)
    assert dense.dtype == np.float32
    allowed, hidden = random.random(total) < 0.8, [np.array(items, dtype=np.int32) for items in histories]
    for k in (5, total + 3):
        found = scores.top(k, allowed, hidden)
        assert found.items.shape == (len(histories), min(k, total))
        for row, (items, values) in enumerate(zip(*found, strict=True)):
            wanted = np.setdiff1d(np.flatnonzero(allowed & (dense[row] > -np.inf)), hidden[row])
            wanted = wanted[np.lexsort((inputs.tie_order[wanted], -dense[row, wanted]))][:k]
            assert items[values > -np.inf].tolist() == wanted.tolist()
            np.testing.assert_allclose(values[: len(wanted)], dense[row, wanted], atol=1e-5)
            some = random.integers(total, size=99)
            np.testing.assert_allclose(scores.of(row, some), dense[row, some], atol=1e-4)
            assert len(scores.reasons(row, some)) == 99


@pytest.mark.parametrize("case", CASES)
def test_dislikes_and_items_without_a_code_are_not_read(case):
    inputs = CASES[case](uncoded=2)
    new = len(inputs.items) - 1
    queries = [query([4, 8]), query([new, 4, 6, 8], weights=[1, 1, -1, 1]), query([new, 6], weights=[1, -1]), query([])]
    scorer = build_scorer(inputs)
    plain, mixed, unreadable, empty = scorer.score(queries).dense()
    np.testing.assert_allclose(mixed, plain, atol=1e-5)
    assert np.isneginf(plain).tolist() == [False] * (new - 1) + [True] * 2
    _, items = np.unique([inputs.log.events().users, inputs.log.events().items], axis=1)
    people = np.bincount(items, minlength=len(inputs.items))
    np.testing.assert_array_equal(unreadable, people)
    np.testing.assert_array_equal(empty, people)
    alike = scorer.similar(np.array([new, 4])).dense()
    assert np.isneginf(alike[0]).all()
    assert alike[1, 4] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("items", [400, MANY])
def test_items_with_one_code_tie_exactly(items):
    inputs = sequence(items=items)[0]
    _, firsts, groups = np.unique(inputs.arrays["items"]["codes"], axis=0, return_index=True, return_inverse=True)
    assert len(firsts) < items
    for count in (1, 3, 21):
        scores = build_scorer(inputs).score([query([item]) for item in range(count)]).dense()
        np.testing.assert_array_equal(scores, scores[:, firsts[groups]])


def test_a_trained_user_has_the_stored_code_and_any_other_gets_the_historys():
    inputs = bits()
    items, users = (np.unpackbits(inputs.arrays[part]["codes"], axis=1) for part in ("items", "users"))
    erased = {**inputs.arrays["users"], "encoded": np.arange(len(users)) != 3}
    scorer = build_scorer(replace(inputs, arrays={**inputs.arrays, "users": erased}))
    trained, *others, stranger = scorer.score([query([5], user) for user in (2, 3, USERS - 1, -1)]).dense()
    np.testing.assert_allclose(trained, (users[2] == items).mean(1), atol=1e-6)
    for user, scores in zip((3, USERS - 1), others, strict=True):
        untrained = {"codes": inputs.arrays["users"]["codes"][:0]}
        without = build_scorer(replace(inputs, arrays={**inputs.arrays, "users": untrained}))
        np.testing.assert_array_equal(scores, without.score([query([5], user)]).dense()[0])
    assert not np.array_equal(trained, stranger)


@pytest.mark.parametrize(("kind", "items"), [("codes", 60), ("codes", MANY), ("linear", 60), ("mixture", 60)])
def test_new_items_score_as_if_they_had_been_there_in_training(kind, items):
    inputs, network, item_rows = sequence(kind, items, uncoded=3, **PLUS)
    family, numbers = family_of(inputs.family), np.array([items + 1, 7])
    inputs = replace(inputs, arrays=family.with_derived(inputs))
    before = build_scorer(inputs).score([query([7])]).dense()
    assert family.text_width(inputs.arrays) == WIDTH
    vectors = np.random.default_rng(2).standard_normal((2, WIDTH), dtype=np.float32)
    changed = replace(inputs, arrays=family.with_items(inputs, numbers, vectors, ["", ""]))
    family.check(changed)

    item_rows = torch.cat([item_rows, item_rows[:2]])
    if kind == "codes":
        quantiser = inputs.arrays["quantiser"]
        parts = (vectors @ quantiser["transform"] - quantiser["offset"]).reshape(2, 2, 1, 2)
        vectors = np.linalg.norm(parts - quantiser["centroids"], axis=3).argmin(2).astype(np.uint8)
    item_rows[numbers] = torch.from_numpy(vectors)
    expected = np.pad(torch_scores(changed, network, item_rows, [numbers]), ((0, 0), (0, 1)))
    expected[:, [items, items + 2]] = -np.inf
    np.testing.assert_allclose(build_scorer(changed).score([query(numbers)]).dense(), expected, atol=2e-4)
    counts = inputs.arrays["items"]["training_counts"]
    assert changed.arrays["items"]["training_counts"][items + 1] == round(counts.mean())
    np.testing.assert_array_equal(build_scorer(inputs).score([query([7])]).dense(), before)


def test_the_vector_that_a_code_stands_for_gets_that_code():
    inputs, family, numbers = sequence()[0], family_of("codes"), np.arange(20)
    vectors = family.text_vectors_of(inputs.arrays, numbers)
    codes = family.with_items(inputs, numbers + 60, vectors, [""] * 20)["items"]["codes"]
    np.testing.assert_array_equal(codes[60:], codes[:20])


def test_a_model_without_an_item_module_refuses_text():
    on_ids = sequence("linear")[0]
    del on_ids.arrays["weights"]["items.weight"], on_ids.arrays["weights"]["items.bias"]
    for inputs in (bits(), on_ids):
        family = family_of(inputs.family)
        family.check(inputs)
        assert family.text_width(inputs.arrays) is None
        with pytest.raises(SettingsError, match="cannot add items by their text"):
            family.with_items(inputs, np.array([0]), np.zeros((1, WIDTH)), [""])


def test_reasons_name_only_what_raised_a_score():
    inputs = sequence("linear", **PLUS)[0]
    vectors, weights = inputs.arrays["items"]["vectors"], inputs.arrays["weights"]
    counts = inputs.arrays["items"]["training_counts"]
    vectors[10], vectors[11], vectors[12] = 1.1 * vectors[1], 1.1 * vectors[2], -vectors[1] - vectors[2]
    counts[:], counts[11] = 3, 4
    weights["similarity_weight"][:], weights["popularity_weight"][:] = 3, 0.1
    asked = np.array([10, 11, 12, 2])
    for lag_score, own in [(1, [Reason("chosen before")]), (-5, [])]:
        weights["lag_scores"][:] = lag_score
        reasons = build_scorer(inputs).score([query([1, 2])]).reasons(0, asked)
        assert reasons == [[Reason("similar to {}", 1)], [Reason("similar to {}", 2), Reason("popular")], [], own]


@pytest.mark.parametrize("case", CASES)
def test_any_damaged_array_is_refused_by_name(case):
    inputs = CASES[case]()
    family = family_of(inputs.family)
    layout = family.layout(inputs)
    for part, arrays in family.with_derived(inputs).items():
        for name, array in arrays.items():
            damages = [array[None], array.astype(np.float64), None, np.full_like(array, np.nan, dtype=np.float32)]
            if layout[part][name].optional or name in ("items.bias", "items.gate"):
                del damages[2]
            for damage in damages:
                changed = {key: value for key, value in {**arrays, name: damage}.items() if value is not None}
                with pytest.raises(ModelFolderError, match=f"array {name} of the model's {part}"):
                    family.check(replace(inputs, arrays={**inputs.arrays, part: changed}))
    with pytest.raises(ModelFolderError, match="but ids for 1"):
        family.check(replace(inputs, items=replace(inputs.items, ids=["only"])))


@pytest.mark.parametrize(
    "change",
    [{"n_layers": 1}, {"n_layers": 3}, {"hidden_size": 8}, {"MAX_ITEM_LIST_LENGTH": 9}, {"sequence_encoder": "GRU"}],
)
def test_settings_that_do_not_fit_the_weights_are_refused(change):
    inputs = sequence(n_layers=2)[0]
    with pytest.raises(ModelFolderError, match="Copy the folder again"):
        family_of("codes").check(replace(inputs, settings=inputs.settings | change))


@pytest.mark.parametrize(("case", "key"), [("bits", "code_length"), ("vectors", "MAX_ITEM_LIST_LENGTH")])
def test_a_missing_setting_is_named(case, key):
    inputs = CASES[case]()
    settings = {name: value for name, value in inputs.settings.items() if name != key}
    with pytest.raises(ModelFolderError, match=key):
        family_of(inputs.family).check(replace(inputs, settings=settings))


def test_scoring_needs_no_heavy_library():
    script = """
import sys
from recbole_vq.families.registry import FAMILIES, family_of
for name in FAMILIES:
    family_of(name)
print({"torch", "recbole", "pandas", "faiss", "scipy.sparse"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
