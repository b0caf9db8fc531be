"""Search spaces: for each setting a list of choices, or a range such as {low: 1e-4, high: 1e-2, log: True}."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optuna import Trial
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from recbole_vq.errors import SettingsError
from recbole_vq.jobs.runs.identity import data_keys, searchable
from recbole_vq.plugin.checks import check_name, refuse
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.settings.declaring import Role
from recbole_vq.settings.props import props_folder

logger = logging.getLogger(__name__)

Space = dict[str, BaseDistribution]


def read_space(config: Config, file: str | Path | None) -> Space:
    """The model's own space unless `file` is given. A setting that the user has fixed is not searched."""
    if file is None:
        shipped = (props_folder() / "spaces" / f"{kind.__name__}.yaml" for kind in config.model_class.__mro__)
        file = next((path for path in shipped if path.is_file()), None)
    if file is None:
        raise SettingsError(
            f"No search space ships for {config['model']}. Write one, with lines such as "
            "`learning_rate: {low: 1e-4, high: 1e-2, log: True}` and `n_layers: [1, 2]`, and pass it as --space=FILE."
        )
    fixed = {*config.given, *config.inherited}
    if not (written := read_settings(Path(file).expanduser())):
        raise SettingsError(f"{file} is empty. Give it a line for each setting to search, such as `n_layers: [1, 2]`.")
    space = {}
    for key, values in written.items():
        _check_key(config, key, file)
        if key not in fixed:
            space[key] = _distribution(key, values)
    if not space:
        raise SettingsError(f"Nothing is left to search: you have fixed every setting in {file}. Leave some out.")
    return space


def _check_key(config: Config, key: str, file: str | Path) -> None:
    role, model, read = config.role_of(key), config["model"], searchable(config)
    if role == Role.RUN or key == "model":
        raise SettingsError(f"{key} is no setting of the model, so it cannot be searched. Take it out of {file}.")
    if role != Role.MODEL or key in data_keys():
        raise SettingsError(f"{key} changes what validation measures, so it cannot be searched. Take it out of {file}.")
    if config.profile.takes_any_key and key not in config.profile.ranker_keys:
        return
    check_name(key, {*config.settings, *read}, f"setting of {model} called")
    if key not in read:
        logger.warning("%s does not seem to read %s here, so searching it may change nothing.", model, key)


def suggest(trial: Trial, key: str, distribution: Any) -> None:
    if isinstance(distribution, CategoricalDistribution):
        trial.suggest_categorical(key, distribution.choices)
        return
    draw: Any = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
    draw(key, distribution.low, distribution.high, step=distribution.step, log=distribution.log)


def to_settings(space: Space, params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: json.loads(value) if isinstance(space[key], CategoricalDistribution) else tidy(value)
        for key, value in params.items()
    }


def tidy(value: Any) -> Any:
    """Six digits are enough for a setting, and turn 0.1 + 0.2 into 0.3."""
    return float(f"{value:.6g}") if isinstance(value, float) else value


def default_params(space: Space, config: Config) -> dict[str, Any]:
    """The defaults as a trial's parameters, but for any that lie outside the space."""
    params = {}
    for key, distribution in space.items():
        value: Any = config.settings.get(key)
        if isinstance(distribution, CategoricalDistribution):
            if same := [choice for choice in distribution.choices if json.loads(str(choice)) == value]:
                params[key] = same[0]
        elif isinstance(distribution, FloatDistribution | IntDistribution) and type(value) in (int, float):
            step = distribution.step
            steps = (value - distribution.low) / step if step else 0
            if distribution.low <= value <= distribution.high and abs(steps - round(steps)) < 1e-8:
                params[key] = value
    return params


def size(space: Space) -> float:
    """The number of combinations, which a range without a step makes infinite."""
    return math.prod(map(_count, space.values()))


def _count(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    width = distribution.high - distribution.low
    return round(width / distribution.step) + 1 if distribution.step else math.inf if width else 1


def _distribution(key: str, values: Any) -> BaseDistribution:
    if isinstance(values, list) and values:
        # Optuna stores only scalars, and a choice may be a list of layer sizes.
        return CategoricalDistribution([*dict.fromkeys(json.dumps(value, default=str) for value in values)])
    wanted = "a list of choices, or a range such as {low: 1e-4, high: 1e-2, log: True} or {low: 1, high: 9, step: 2}"
    if not isinstance(values, dict):
        raise refuse(f"The space of {key}", values, wanted)
    whole = all(type(values.get(name, 0)) is int for name in ("low", "high", "step"))
    try:
        return (IntDistribution if whole else FloatDistribution)(**values)
    except (TypeError, ValueError) as error:
        raise refuse(f"The space of {key}", values, wanted) from error
