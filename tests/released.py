"""What release 0.1.0 stored and answered, as tests/release/make.py recorded it."""

import json
import shutil
from pathlib import Path

import pandas as pd

RELEASE = Path(__file__).parent / "release" / "0.1.0"
MODELS = sorted(path.name for path in (RELEASE / "models").iterdir())


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text(encoding="utf-8"))


def stored(*paths):
    """Copy folders such as "dataset" or "models/ITQ" to the same paths in the current folder. Returns the last."""
    return [Path(shutil.copytree(RELEASE / path, path)) for path in paths][-1]


def assert_same_lists(model, lists):
    """A later release may add columns."""
    for entry in lists:
        expected = pd.DataFrame(entry["table"])
        table = model.recommend(**entry["call"])[expected.columns]
        if isinstance(history := entry["call"].get("history"), dict) and "none" in history:
            # An empty history gets what sells, which is now counted by people.
            table, expected = (each[each.iloc[:, 0] != "none"] for each in (table, expected))
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4, obj=str(entry["call"]))


def leaves(value, path=""):
    """Nested dicts and lists as {"a.0.b": leaf}."""
    if not isinstance(value, dict | list):
        return {path: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, part in entries for name, leaf in leaves(part, f"{path}.{key}".lstrip(".")).items()}


def assert_includes(value, expected):
    """Every leaf of `expected` is in `value` and equal. A later release may add keys."""
    found, expected = leaves(value), leaves(expected)
    assert {name: found.get(name, "absent") for name in expected} == expected
