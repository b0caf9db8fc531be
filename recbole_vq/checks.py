"""Refusing settings that are misspelt, of the wrong kind or out of range, before any work starts."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.settings import props_folder

_CHOICES: dict[str, tuple[Any, ...]] = {
    "alignment_start": ("matched", "random"),
    "enable_amp": ("auto", True, False),
    "exclude_seen": (True, False, None),
    "item_embedding": ("codes", "ids"),
    "pretrain_loss": ("contrastive", "softmax"),
    "quantiser": ("OPQ", "PQ"),
    "rm_dup_inter": ("first", "last", None),
    "sequence_encoder": ("Transformer", "GRU"),
    "split_by": ("interaction", "basket", "time"),
    "text_pooling": ("auto", "cls", "mean"),
}
_RANGES = {
    "a whole number, at least 1": (
        lambda value: isinstance(value, int) and value >= 1,
        "code_positions eval_batch_size hidden_size inner_size n_exps n_heads sinkhorn_rounds softmax_samples "
        "text_max_tokens train_batch_size valid_users window_stride",
    ),
    "a whole number from 1 to 1,000": (
        lambda value: isinstance(value, int) and 1 <= value <= 1000,
        "MAX_ITEM_LIST_LENGTH",
    ),
    "at least 0": (
        lambda value: value >= 0,
        "alignment_epochs epochs gumbel_noise order_noise stopping_step weight_decay",
    ),
    "above 0": (lambda value: value > 0, "alignment_learning_rate learning_rate sinkhorn_temperature temperature"),
    "from 0 to 1": (lambda value: 0 <= value <= 1, "synthetic_share weight_averaging whitening"),
    "from 0 to below 1": (
        lambda value: 0 <= value < 1,
        "adaptor_dropout_prob attn_dropout_prob code_dropout_prob hidden_dropout_prob",
    ),
    "above 0 and at most 1": (lambda value: 0 < value <= 1, "train_share"),
    "from 0 to 4294967295": (lambda value: 0 <= value < 2**32, "seed"),
}
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "True or False"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    list: ((list, type(None)), "a list, such as [a, b]"),
    dict: ((dict, type(None)), "a mapping, such as {a: 1}"),
}
_INTERVAL = r"\s*[\[(]\s*{0}\s*,\s*{0}\s*[\])]\s*".format(r"[-+]?(inf|\d+\.?\d*(e[-+]?\d+)?|\.\d+)")
_LEARNERS = ("adam", "adamw", "sgd", "adagrad", "rmsprop", "sparse_adam")


def refuse(key: str, value: Any, wanted: str) -> SettingsError:
    return SettingsError(f"{key} must be {wanted}, not {value!r}.")


def check_name(name: str, known: Collection[str], kind: str) -> None:
    if name not in known:
        by_lower = {other.lower(): other for other in known}
        nearest = by_lower[difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0)[0]]
        raise SettingsError(f"There is no {kind} {name!r}. Did you mean {nearest!r}?")


def check_keys(keys: Iterable[str]) -> None:
    """A key that any model knows is accepted, so that one file can serve several models."""
    for key in keys:
        check_name(key, _known_keys(), "setting")


def check_values(given: Mapping[str, Any], defaults: Mapping[str, Any], *, whole_numbers: Collection[str]) -> None:
    """RecBole's defaults write some real numbers as 0 or 1, so only `whole_numbers` are held to be integers."""
    for key, value in given.items():
        kind = type(defaults.get(key))
        kind = float if kind is int and key not in whole_numbers else kind
        if key in _CHOICES:
            if key in defaults and value not in _CHOICES[key]:
                raise refuse(key, value, " or ".join(map(str, _CHOICES[key])))
        elif kind in _KINDS and type(value) not in _KINDS[kind][0]:
            raise refuse(key, value, _KINDS[kind][1])
        for wanted, (holds, keys) in _RANGES.items():
            if key in keys.split() and value is not None and not (type(value) in (int, float) and holds(value)):
                raise refuse(key, value, wanted)
        if key.endswith("_inter_num_interval") and value is not None:
            check_interval(key, value)
    if str(given.get("learner", "adam")).lower() not in _LEARNERS:
        raise refuse("learner", given["learner"], " or ".join(_LEARNERS))


def check_interval(key: str, value: Any) -> None:
    """RecBole passes over a malformed interval, which leaves the data unfiltered."""
    if not all(re.fullmatch(_INTERVAL, part) for part in str(value).split(";")):
        raise refuse(key, value, 'an interval, such as "[5,inf)"')


def recbole_folder() -> Path:
    spec = find_spec("recbole")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def _known_keys() -> frozenset[str]:
    """The keys in every file of defaults, and those that RecBole's source reads with no default."""
    keys = {"model", "dataset", "datasets"}
    recbole = recbole_folder()
    files = [*props_folder().glob("*.yaml"), *(recbole / "properties").rglob("*.yaml")]
    for path in (path for path in files if not path.stem.endswith("url")):
        keys.update(re.findall(r"^(\w+) *:", path.read_text(encoding="utf-8"), re.MULTILINE))
    for path in recbole.rglob("*.py"):
        keys.update(re.findall(r"config\[[\"'](\w+)[\"']\]", path.read_text(encoding="utf-8")))
    return frozenset(keys)
