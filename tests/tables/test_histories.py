import random
from collections import Counter

import pandas as pd
import pytest

from recbole_vq.corpus.readers.histories import unroll_histories
from recbole_vq.errors import DataError


def unroll(*parts):
    frames = [pd.DataFrame(rows, columns=["u", "h", "i"], index=range(2, len(rows) + 2)) for rows in parts]
    return unroll_histories(frames, user="u", item="i", history="h", names=["train", "valid", "test"][: len(parts)])


def cut(events, window):
    """The pre-split rows of (user, item, part, target) events."""
    parts, seen = [[], [], []], {}
    for user, item, part, target in events:
        history = seen.setdefault(user, [])
        if target:
            parts[part].append((user, " ".join(history[-window:]), item))
        history.append(item)
    return parts


def leave_one_out(user, items):
    return [(user, item, max(0, place - len(items) + 3), place > 0) for place, item in enumerate(items)]


def shuffled(parts, rng):
    return [rng.sample(rows, len(rows)) for rows in parts]


def rows_of(frame):
    return list(frame.itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(30))
def test_recovers_sequences_from_shuffled_windows(seed):
    rng = random.Random(seed)
    events = []
    for user in "abcdef":
        events += leave_one_out(user, [str(item) for item in rng.sample(range(40), rng.randint(4, 25))])
    result = unroll(*shuffled(cut(events, rng.randint(1, 12)), rng))
    assert rows_of(result.sort_values("u", kind="stable")) == events


@pytest.mark.parametrize("seed", range(100))
def test_with_repeated_items_the_result_gives_the_same_rows(seed):
    # Several sequences can fit the same windows, so the rows are the truth here.
    rng = random.Random(seed)
    window, alphabet = rng.randint(1, 5), "xyz"[: rng.randint(1, 3)]
    events = [event for user in "abcd" for event in leave_one_out(user, rng.choices(alphabet, k=rng.randint(4, 40)))]
    parts = cut(events, window)
    result = rows_of(unroll(*shuffled(parts, rng)))
    assert len(result) == len(events)
    assert list(map(Counter, cut(result, window))) == list(map(Counter, parts))


def test_events_only_in_a_history_are_not_targets():
    result = unroll([("a", "1 2 3", "4")], [("a", "3 4 5", "6"), ("b", "", "9")])
    assert rows_of(result) == [
        *[("a", item, 0, item == "4") for item in "1234"],
        *[("a", "5", 1, False), ("a", "6", 1, True), ("b", "9", 1, True)],
    ]


def test_windows_with_a_stride_are_chained_in_any_order():
    result = unroll([("a", "5 6 7", "8"), ("a", "1 2 3", "4"), ("a", "3 4 5", "6")])
    assert "".join(result["i"]) == "12345678"
    assert "".join(result["i"][result["target"]]) == "468"


def test_row_numbers_are_not_taken_for_users():
    result = unroll([("0", "a", "b"), ("1", "c", "d")], [("0", "e", "f"), ("1", "g", "h")])
    assert result.groupby("u")["i"].sum().to_dict() == {"0:0": "ab", "0:1": "cd", "1:0": "ef", "1:1": "gh"}


@pytest.mark.parametrize(
    ("train", "valid", "message"),
    [
        ([("a", "1", "2")], [("a", "7 8", "9")], "valid, line 2"),
        ([("a", "1", "2"), ("a", "1", "3"), ("a", "1 2", "4")], [], "train, line 3"),
        ([("a", "1 2", "3")], [("a", "1", "2")], "valid, line 2"),
        ([("a", "1", "")], [], "train, line 2: i is empty"),
        ([(user, "a", "b") for user in "012"], [("0", "a b", "c"), ("1", "a b", "c"), ("2", "x y", "c")], "line 4"),
    ],
)
def test_rows_that_do_not_chain_are_refused(train, valid, message):
    with pytest.raises(DataError, match=message):
        unroll(train, valid)
