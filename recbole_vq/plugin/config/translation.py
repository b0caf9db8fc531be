"""Keys of older RecBole releases, and of the VQ-Rec and UniSRec authors' code, in today's words."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from recbole_vq.settings.declaring import refuse

Values = Mapping[str, Any]
_Rule = Callable[[Any, Values], dict[str, Any]]
"""From a key's value and all the given settings, the settings that it stands for."""


def _renamed(key: str) -> _Rule:
    return lambda value, given: {key: value}


def _negatives(value: Any, given: Values) -> dict[str, Any]:
    """RecBole 1.0 wrote {uniform: 1}, perhaps with `dynamic: N` for N candidates."""
    if value is None:
        return {"train_neg_sample_args": None}
    kinds = [kind for kind in value if kind != "dynamic"] if isinstance(value, Mapping) else []
    if len(kinds) != 1:
        raise refuse("neg_sampling, now train_neg_sample_args,", value, "None, or a mapping such as {uniform: 1}")
    arguments = {"distribution": kinds[0], "sample_num": value[kinds[0]]}
    if value.get("dynamic"):
        arguments |= {"dynamic": True, "candidate_num": value["dynamic"]}
    return {"train_neg_sample_args": arguments}


def _evaluation(value: Any, given: Values) -> dict[str, Any]:
    """RecBole 0.2 wrote the order, the split and the mode in one text."""
    protocol, _, mode = str(value).replace(" ", "").partition(",")
    order, _, kind = protocol.partition("_")
    if kind not in ("RS", "LS"):
        raise refuse("eval_setting, now eval_args,", value, "such as TO_LS,full or RO_RS,uni100")
    split = {"LS": "valid_and_test"} if kind == "LS" else {"RS": given.get("split_ratio", [0.8, 0.1, 0.1])}
    return {"eval_args": {"order": order, "split": split, "mode": mode or "full"}}


def _ratios(value: Any, given: Values) -> dict[str, Any]:
    return {} if "_LS" in str(given.get("eval_setting")) else {"eval_args": {"split": {"RS": value}}}


def _is_pretraining(given: Values) -> bool:
    return given.get("train_stage") == "pretrain"


def _index(value: Any, given: Values) -> dict[str, Any]:
    """Three keys name one file. Pre-training here fits a quantiser of its own."""
    if _is_pretraining(given) or not given.get("index_suffix"):
        return {}
    name = given.get("index_pretrain_dataset") or "{dataset}"
    folder = f"{given['index_path']}/{name}/" if given.get("index_path") else ""
    return {"item_index": f"{folder}{name}.{given['index_suffix']}"}


_RULES: dict[str, _Rule] = {
    "neg_sampling": _negatives,
    "training_neg_sample_num": lambda value, given: {"train_neg_sample_args": {"sample_num": value} if value else None},
    "training_neg_sample_distribution": lambda value, given: (
        {} if given.get("training_neg_sample_num") == 0 else {"train_neg_sample_args": {"distribution": value}}
    ),
    "eval_setting": _evaluation,
    "split_ratio": _ratios,
    "group_by_user": lambda value, given: {"eval_args": {"group_by": "user" if value else "none"}},
    "min_user_inter_num": lambda value, given: {"user_inter_num_interval": f"[{value or 0},inf)"},
    "min_item_inter_num": lambda value, given: {"item_inter_num_interval": f"[{value or 0},inf)"},
    "code_dim": _renamed("code_positions"),
    "sinkhorn_iter": _renamed("sinkhorn_rounds"),
    "reassign_steps": _renamed("alignment_epochs"),
    "fake_idx_ratio": _renamed("synthetic_share"),
    "pretrain_epochs": lambda value, given: {"epochs": value} if _is_pretraining(given) else {},
    "plm_suffix": lambda value, given: {"item_vectors": value and f"{{dataset}}.{value}"},
    "index_suffix": _index,
    "index_path": _index,
    "index_pretrain_dataset": _index,
}
_OF_UNISREC = "it belongs to UniSRec's pre-training, which is not implemented"
REASONS = {
    "code_cap": "a position of a code is always one byte",
    "plm_size": "the vectors' file gives their width",
    "adaptor_layers": "the vectors' width and hidden_size give the adaptor's",
    "adapter_layers": "it belongs to the UniSRec authors' variant of this baseline",
    "filter_id_suffix": "pre-training fits its own quantiser",
    "leave_one_num": "eval_args says what is held out",
    "train_stage": "the command chooses it, `pretrain` or `--pretrained`",
    "plm_suffix_aug": _OF_UNISREC,
    "item_drop_ratio": _OF_UNISREC,
    "item_drop_coefficient": _OF_UNISREC,
    "lambda": _OF_UNISREC,
    "unisrec_transform": _OF_UNISREC,
}
"""Why a key of those sources has no counterpart here."""
OLD_KEYS = frozenset([*_RULES, *REASONS])


def translate(key: str, value: Any, given: Values, reads: Collection[str]) -> dict[str, Any]:
    """What `key` stands for, or nothing if the model reads the key itself or would not read the result."""
    if key in reads or key not in _RULES:
        return {}
    settings = _RULES[key](value, given)
    return settings if all(name in reads for name in settings) else {}
