"""Trending's half-life, and how many of the user's latest items it puts first, chosen on validation lists."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from recbole_vq.families.counts.pace import Pace
from recbole_vq.families.counts.selling import DAY, USUAL_HALF_LIFE
from recbole_vq.families.counts.simple import Trending
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.evaluation.metrics import merit
from recbole_vq.plugin.evaluation.passes import MakeScorer
from recbole_vq.plugin.evaluation.scoring import rank_each

SCREENING_LISTS = 1500
"""Enough to tell which baselines, and which of their settings, are worth scoring in full."""
UNTUNED = {"half_life_days": USUAL_HALF_LIFE / DAY, "latest_items": 0}
_MOST_HALF_LIVES = 7
_LATEST_ITEMS = (0, 1, 3)


def trending_variants(lists: HeldOutLists, inputs: ScorerInputs, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`given`, with each value to try for a setting that it has as None.

    Half-lives fall from the log's span towards its step, each about a quarter of the one before.
    """
    choices: dict[str, Any] = {key: [value] for key, value in UNTUNED.items()}
    if inputs.log.timed:
        span, step = Pace.of(inputs.log)
        count = min(_MOST_HALF_LIVES, 1 + round(np.log(span / step) / np.log(4)))
        choices["half_life_days"] = [float(f"{each / DAY:.2g}") for each in np.geomspace(span, step, count)]
    if not lists.config["exclude_seen"]:
        choices["latest_items"] = _LATEST_ITEMS
    choices |= {key: [given[key]] for key in choices if given.get(key) is not None}
    return [{**given, **dict(zip(choices, values, strict=True))} for values in product(*choices.values())]


def tuned_trending(lists: HeldOutLists, inputs: ScorerInputs, given: Mapping[str, Any]) -> dict[str, Any]:
    """The variant that validates best on `lists`."""
    if not len(lists.users):
        return {**given, **{key: value for key, value in UNTUNED.items() if given.get(key) is None}}
    variants = trending_variants(lists, inputs, given)
    if len(variants) == 1:
        return variants[0]
    results = rank_each(lists, inputs, dict(enumerate(map(_maker, variants))))
    return variants[max(results, key=lambda place: merit(lists.config, results[place].metrics))]


def _maker(settings: Mapping[str, Any]) -> MakeScorer:
    return lambda _, inputs: Trending(replace(inputs, settings=settings))
