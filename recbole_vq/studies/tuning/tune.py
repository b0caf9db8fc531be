"""Searching a model's settings on validation data, within a budget."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml
from filelock import FileLock

from recbole_vq.errors import SettingsError
from recbole_vq.jobs.runs.claim import claim
from recbole_vq.plugin.checks import refuse
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.settings_files import merge
from recbole_vq.plugin.training.processes import refuse_several
from recbole_vq.studies.outputs import Outputs
from recbole_vq.studies.remarks import each_remark_once

if TYPE_CHECKING:
    from recbole_vq.studies.tuning.study import Search

logger = logging.getLogger(__name__)

_DEFAULT_TRIALS = 20
_RESULTS = ("best.yaml", "trials.csv")
_SECONDS_BETWEEN_LOOKS = 1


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
    storage: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Tuning:
    """Search a model's settings on validation data, and write the best to best.yaml.

    Args:
        model: A model's name, `package.module:Class`, or a class.
        dataset: The data set's name.
        trials: Stop when the study holds this many, those of earlier calls and other machines included.
        minutes: Stop when the study's trials have taken this long in all.
        space: A file with the search space. By default the model's own, in `props/spaces/`.
        storage: An Optuna storage URL. Processes with the same one, and the same data and settings, share a study.
        config_files: YAML files of fixed settings.
        **settings: Fixed settings, which win over the files. `output` names the folder to write to.
    """
    refuse_several("tune", ", once for each process and with the same --storage")
    if find_spec("optuna") is None:
        raise SettingsError("tune needs Optuna: pip install optuna")
    from recbole_vq.studies.tuning.spaces import read_space
    from recbole_vq.studies.tuning.study import Search

    for name, budget in (("trials", trials), ("minutes", minutes)):
        if budget is not None and not budget > 0:
            raise refuse(name, budget, "above 0")
    config = Config(model, dataset, config_files, settings)
    searched = read_space(config, space)
    folder = Path(config["output"] or Path("runs", f"tune-{config['model']}-{config['dataset']}")).expanduser()
    most, seconds = trials or (math.inf if minutes else _DEFAULT_TRIALS), 60 * (minutes or math.inf)
    folder.mkdir(parents=True, exist_ok=True)
    # Processes that share a study may share its folder too, so they lock it only to write.
    writing: Any = FileLock(folder / ".lock") if storage else nullcontext()
    with nullcontext() if storage else claim(folder), each_remark_once():
        with writing:
            outputs = Outputs(folder, _RESULTS)
        search = Search(config, searched, folder, storage)
        for _ in _trials(search, most, seconds):
            # The result that is being overwritten stays until the new one is whole.
            if 0 in search.finished() and not config["overwrite"]:
                with writing:
                    _write(search, outputs)
        with writing:
            return _write(search, outputs)


def _trials(search: "Search", most: float, seconds: float) -> Iterator[None]:
    """Run trials until the budget is spent, by this process or by others, and yield after each."""
    awaited: float | None = None
    while True:
        place, left = search.free_place(), seconds - search.seconds_spent()
        if not place or (place < most and left > 0 and not search.is_exhausted()):
            search.run_trial(place, left)
            yield
        elif any(trial.user_attrs["place"] < (awaited or min(place, most)) for trial in search.running()):
            if not awaited:
                # Another process may have a larger budget, so only the trials begun by now are awaited.
                awaited = min(place, most)
                logger.info("Waiting for the trials of other processes")
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        elif search.free_place() >= place:
            return


def _write(search: "Search", outputs: Outputs) -> Tuning:
    from recbole_vq.studies.tuning.spaces import to_settings

    config, winner = search.config, search.study.best_trial
    metric, best = config["valid_metric"].lower(), to_settings(search.space, winner.params)
    trials = pd.DataFrame(
        {
            "trial": place + 1,
            metric: trial.value,
            **{name: trial.user_attrs.get(name) for name in ("seconds", "outcome")},
            **to_settings(search.space, trial.params),
        }
        for place, trial in search.finished().items()
    )
    outputs.write("trials.csv", trials.to_csv(index=False, lineterminator="\n"))
    given = {key: value for key, value in config.given.items() if key not in ("output", "overwrite", "resume")}
    settings = merge(given, {"model": config.settings["model"], "dataset": config["dataset"]}, best)
    score = search.study.best_value
    summary = f"# The best of {len(trials)} trials: valid {metric} {score:.4f}, from {trials[metric][0]:.4f} by default"
    outputs.write("best.yaml", f"{summary}\n{yaml.safe_dump(settings, sort_keys=False)}")
    return Tuning(search.folder / "best.yaml", best, metric, score, trials)
