"""RecBole's `Config`, with our defaults, merged and checked settings, and no side effects."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import recbole.config
import torch
from recbole.evaluator import metric_types
from recbole.utils import EvaluatorType, InputType, ModelType

import recbole_vq
from recbole_vq.checks import check_keys, check_name, check_values, refuse
from recbole_vq.compat.models import import_recbole_model, recbole_model_names
from recbole_vq.errors import SettingsError
from recbole_vq.settings import merge, parse_value, props_folder, read_settings
from recbole_vq.store.folder import read_info

OUR_MODELS = recbole_vq._MODELS
INHERITED = (
    "text_encoder", "text_pooling", "text_max_tokens", "code_positions", "whitening", "sequence_encoder",
    "hidden_size", "inner_size", "n_layers", "n_heads", "layer_norm_eps", "MAX_ITEM_LIST_LENGTH",
    "item_embedding", "centroid_projection", "similarity_term", "history_term", "popularity_term",
)  # fmt: skip
"""What a pre-trained model fixes for every run that starts from it."""
_NEGATIVES = "train_neg_sample_args"
_WHOLE_NUMBERS = {"seed", "epochs", "eval_step", "stopping_step", "n_layers", "embedding_size", "metric_decimal_place"}


def model_class(name: str) -> type:
    if name in OUR_MODELS:
        return getattr(recbole_vq, name)
    check_name(name, [*OUR_MODELS, *recbole_model_names()], "general or sequential model")
    return import_recbole_model(name)


class Config(recbole.config.Config):
    """Settings in rising priority: RecBole's defaults, `props/`, a pre-trained model's, the files, the dict.

    Unlike RecBole's, it does not read `sys.argv`. `settings` holds plain values that build the same config again.
    """

    def __init__(
        self,
        model: str | type | None = None,
        dataset: str | None = None,
        config_file_list: Sequence[str | Path] | None = None,
        config_dict: Mapping[str, Any] | None = None,
    ) -> None:
        self._layers = [*map(read_settings, config_file_list or ()), dict(config_dict or {})]
        super().__init__(model, dataset)

    def compatibility_settings(self) -> None:
        """RecBole's fails on NumPy 2; `recbole_vq.compat` does its job."""

    def _build_yaml_loader(self) -> None:
        """RecBole's changes PyYAML's loader for the whole process."""

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}

    def _update_internal_config_dict(self, file: str) -> dict[str, Any]:
        defaults = read_settings(file)
        self.internal_config_dict.update(defaults)
        return defaults

    def _get_model_and_dataset(self, model: str | type | None, dataset: str | None) -> tuple[str, type, str]:
        given = merge(*self._layers)
        pretrained = parse_value("pretrained", given.get("pretrained"), None)
        self._source = read_info(Path(pretrained)) if pretrained else None
        model = model or given.get("model") or (self._source or {}).get("model")
        if not model:
            raise SettingsError(f"Name a model with --model: {', '.join(OUR_MODELS)}, or one of RecBole's.")
        chosen = model if isinstance(model, type) else model_class(model)
        return chosen.__name__, chosen, str(dataset or given.get("dataset") or "ml-100k")

    def _get_final_config_dict(self) -> dict[str, Any]:
        files = ["common", *(parent.__name__ for parent in reversed(self.model_class.__mro__))]
        ours = merge(*(read_settings(path) for name in files if (path := props_folder() / f"{name}.yaml").is_file()))
        defaults = merge(self.internal_config_dict, ours)
        # What users write for one key in two layers merges too, so each layer is parsed first.
        self.given = merge(
            *(
                {key: parse_value(key, value, defaults.get(key)) for key, value in layer.items()}
                for layer in self._layers
            )
        )
        if self.model_class.__module__.split(".")[0] in ("recbole", "recbole_vq"):
            check_keys(key for key in self.given if key not in defaults)
        whole = _WHOLE_NUMBERS | {key for key, value in ours.items() if type(value) is int}
        check_values(self.given, defaults, whole_numbers=whole)
        settings = merge(
            defaults, self._inherited(defaults), self.given, {"model": self.model, "dataset": self.dataset}
        )
        settings.pop("MODEL_TYPE")
        # One file may serve several models: it must not switch on a part of VQRecPlus under the name VQRec,
        if self.model_class.__module__.startswith("recbole_vq."):
            for key in read_settings(props_folder() / "VQRecPlus.yaml").keys() - defaults.keys():
                settings.pop(key, None)
        # nor give negatives to a model that draws its own, nor take them from one that needs them.
        if ours.get(_NEGATIVES, ...) is None:
            settings[_NEGATIVES] = None
        elif settings[_NEGATIVES] is None and self._needs_negatives(settings):
            settings[_NEGATIVES] = defaults[_NEGATIVES]
        self.settings = copy.deepcopy(settings)
        if "load_col" not in self.given:
            del self.settings["load_col"]
        if self.dataset == "ml-100k" and "data_path" not in self.given:
            del self.settings["data_path"]
        return {**settings, "MODEL_TYPE": self.model_class.type}

    def _needs_negatives(self, settings: Mapping[str, Any]) -> bool:
        if hasattr(self.model_class, "input_type"):
            return self.model_class.input_type == InputType.PAIRWISE
        return settings.get("loss_type") == "BPR"

    def _inherited(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        if self._source is None:
            return {}
        source, folder = self._source["settings"], self.given["pretrained"]
        if "pretrained" not in defaults or self._source["model"] not in [
            kind.__name__ for kind in self.model_class.__mro__
        ]:
            raise SettingsError(
                f"{folder} holds a {self._source['model']} model, which {self.model} cannot start from. "
                "VQRec and VQRecPlus each start from a model of their own kind."
            )
        inherited = {key: source.get(key, False) for key in INHERITED if key in defaults}
        inherited |= {"item_embedding": "codes"} if "item_embedding" in defaults else {}
        for key, value in inherited.items():
            if self.given.get(key, value) not in (value, "auto"):
                raise SettingsError(
                    f"{key}={self.given[key]} contradicts the pre-trained model in {folder}, which has {key}={value}. "
                    "Leave the setting out."
                )
        return inherited | {key: source[key] for key in ("temperature", "quantiser")}

    def _set_default_parameters(self) -> None:
        final = self.final_config_dict
        sequential = final["MODEL_TYPE"] == ModelType.SEQUENTIAL
        if sequential:
            final["repeatable"] = True
            if final.get("loss_type") == "CE":
                final["train_neg_sample_args"] = None
        if final["exclude_seen"] is None:
            final["exclude_seen"] = not final["repeatable"]
        self._check_protocol()
        folder = Path(final["data_path"], self.dataset)
        try:
            super()._set_default_parameters()
        except (ValueError, TypeError) as error:
            raise SettingsError(str(error)) from error
        if self.dataset == "ml-100k" and "data_path" in self.given and folder.is_dir():
            final["data_path"] = str(folder)
        final["data_path"] = os.path.normpath(final["data_path"])

    def _check_protocol(self) -> None:
        final = self.final_config_dict
        ranking = [name for name, kind in metric_types.items() if kind == EvaluatorType.RANKING]
        metrics = [str(metric).lower() for metric in final["metrics"] or ["(none)"]]
        for metric in metrics:
            check_name(metric, ranking, "ranking metric")
        if not final["topk"] or not all(type(k) is int and 1 <= k <= 10_000 for k in final["topk"]):
            raise refuse("topk", final["topk"], "a list of whole numbers from 1 to 10,000")
        results = [name if name == "gauc" else f"{name}@{k}" for name in metrics for k in final["topk"]]
        if final["valid_metric"] is None:
            final["valid_metric"] = min(results, key=lambda name: ("ndcg" not in name, not name.endswith("@10")))
        if final["valid_metric"].lower() not in results:
            raise refuse("valid_metric", final["valid_metric"], f"among `metrics` and `topk`: {', '.join(results)}")

        arguments = final["eval_args"] or {}
        for key in arguments:
            check_name(key, ("split", "group_by", "order", "mode"), "key of eval_args")
        if arguments.get("order") not in ("TO", "RO", "FO", None):
            raise refuse("order in eval_args", arguments["order"], "TO, RO or FO")
        mode = arguments.get("mode")
        for choice in mode.values() if isinstance(mode, dict) else [mode]:
            if not re.fullmatch(r"full|(uni|pop)[1-9]\d*", str(choice)):
                raise refuse("mode in eval_args", choice, "full, or uniN or popN for N sampled items")

    def _init_device(self) -> None:
        """RecBole's overwrites CUDA_VISIBLE_DEVICES, ignores `use_gpu`, and enters a distributed mode we do not use."""
        final = self.final_config_dict
        gpu = os.environ.get("LOCAL_RANK", str(final["gpu_id"] or ""))
        count = torch.cuda.device_count() if final["use_gpu"] else 0
        usable = gpu.isdecimal() and int(gpu) < count
        if gpu and final["use_gpu"] and not usable and (count or final["gpu_id"] != "0"):
            raise SettingsError(
                f"There is no GPU {gpu}: this machine has {count}. Change --gpu_id, or set --use_gpu=False."
            )
        final.update(single_spec=True, local_rank=0, device=torch.device(f"cuda:{gpu}" if usable else "cpu"))
