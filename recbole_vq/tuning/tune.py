"""Searching a model's settings on validation data, within a budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from recbole_vq.checks import refuse
from recbole_vq.config import Config
from recbole_vq.errors import SettingsError
from recbole_vq.experiment.claim import claim
from recbole_vq.files import write_text
from recbole_vq.settings import merge

if TYPE_CHECKING:
    from recbole_vq.tuning.study import Search

_DEFAULT_TRIALS = 20


@dataclass(frozen=True)
class Tuning:
    """`best` holds the searched settings of the best trial, `file` all that reruns it, and `trials` a row per trial."""

    file: Path
    best: dict[str, Any]
    metric: str
    score: float
    trials: pd.DataFrame


def tune(
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    space: str | Path | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Tuning:
    """Search until the study holds `trials` trials or has run for `minutes`, earlier calls included."""
    if find_spec("optuna") is None:
        raise SettingsError("tune needs Optuna: pip install optuna")
    from recbole_vq.tuning.study import Search

    for name, budget in (("trials", trials), ("minutes", minutes)):
        if budget is not None and not budget > 0:
            raise refuse(name, budget, "above 0")
    config = Config(model, dataset, [config_files] if isinstance(config_files, str | Path) else config_files, settings)
    folder = Path(config["output"] or Path("runs", f"tune-{config['model']}-{config['dataset']}"))
    most, seconds = trials or (math.inf if minutes else _DEFAULT_TRIALS), 60 * (minutes or math.inf)
    with claim(folder):
        search = Search(config, space, folder)
        while len(search.counted()) < most and search.seconds_spent() < seconds and not search.is_exhausted():
            search.run_trial(seconds - search.seconds_spent())
            _write(search)
        return _write(search)


def _write(search: "Search") -> Tuning:
    from recbole_vq.tuning.spaces import to_settings

    config, winner = search.config, search.study.best_trial
    metric, best = config["valid_metric"].lower(), to_settings(search.space, winner.params)
    trials = pd.DataFrame(
        {"trial": number, metric: trial.value, **trial.user_attrs, **to_settings(search.space, trial.params)}
        for number, trial in enumerate(search.counted(), 1)
    )
    write_text(search.folder / "trials.csv", trials.to_csv(index=False, lineterminator="\n"))
    given = {key: value for key, value in config.given.items() if key not in ("output", "overwrite", "resume")}
    settings = merge(given, {"model": config["model"], "dataset": config["dataset"]}, best)
    score = search.study.best_value
    summary = f"# The best of {len(trials)} trials: valid {metric} {score:.4f}, from {trials[metric][0]:.4f} by default"
    write_text(search.folder / "best.yaml", f"{summary}\n{yaml.safe_dump(settings, sort_keys=False)}")
    return Tuning(search.folder / "best.yaml", best, metric, score, trials)
