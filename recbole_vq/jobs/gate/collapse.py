"""Whether a new export has collapsed, as judged by the rows that it would replace.

A model's own test cannot tell: it is scored on the same ruined rows that it was trained on.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.jobs.gate.tables import are_among, corpus_table
from recbole_vq.plugin.data.time_splits import has_real_times

_FEWEST_EVENTS = 100
"""Fewer are no evidence of anything."""
_STRAYS = 0.01
"""A period begins after this share of its events, so that a few with very old times do not stretch it."""
_MOST_AFTER_THE_END = 0.1
_LEAST_LEFT = {"events": 2 / 3, "users": 1 / 2, "items": 1 / 2}
_SMALLEST_WINDOW = 0.2
_LEAST_AGREEMENT = 0.5
_LEAST_AGREEMENT_WITHOUT_TIMES = 0.1
"""Lower, since the rows that left a sliding window cannot be told from the others."""
_FEWEST_KNOWN_IDS = 0.05
_SAMPLED_EVENTS = 2000


def signs_of_collapse(replaced: Corpus, export: Corpus, *, is_filtered_anew: bool) -> list[str]:
    """A sentence for each. An export that `is_filtered_anew` was read with other filters, and so may be smaller."""
    old = corpus_table(replaced)
    new = corpus_table(export)
    if len(old) < _FEWEST_EVENTS:
        return []
    if new.empty:
        return ["The export has next to no events."]

    signs = []
    is_timed = replaced.events.times is not None and export.events.times is not None
    if is_timed and _share_at_one_time(new) > 0.5 and _share_at_one_time(old) < 0.25:
        signs.append(f"{_share_at_one_time(new):.0%} of the export's events have one and the same time.")
        is_timed = False
    if is_timed and has_real_times(replaced.events):
        signs += _early_end(old, new)
        signs += _disagreement(old, new, _LEAST_AGREEMENT)
    else:
        old = old.assign(time=0.0)
        new = new.assign(time=0.0)
        signs += _disagreement(old, new, _LEAST_AGREEMENT_WITHOUT_TIMES)
    if not (signs or is_filtered_anew):
        signs += _losses(old, new)
    return signs


def _early_end(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[str]:
    later = (old["time"] > new["time"].max()).mean()
    if later > _MOST_AFTER_THE_END:
        yield f"The export ends early, as if truncated: {later:.0%} of the events in service are later than its last."


def _losses(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[str]:
    """What is older than the export has left a sliding window, and is not lost. What is new makes up for a loss."""
    # A robot's events count for no more than a keen user's, so an export may leave them out.
    most_of_one_user = old["user"].value_counts().quantile(0.95, interpolation="lower")
    size = _sizes(new, most_of_one_user)
    is_short = _length(new) < _length(old) / 2
    if is_short and (share := size["events"] / _sizes(old, most_of_one_user)["events"]) < _SMALLEST_WINDOW:
        yield f"The export covers only a short period, and has {share:.0%} as many events as the one in service."

    same_period = old[old["time"] >= _start(new)]
    if len(same_period) < _FEWEST_EVENTS:
        return
    for name, before in _sizes(same_period, most_of_one_user).items():
        if (share := size[name] / before) < _LEAST_LEFT[name]:
            yield f"The export has only {share:.0%} as many {name} as the one in service has of the same period."


def _disagreement(old: pd.DataFrame, new: pd.DataFrame, least: float) -> Iterator[str]:
    """The past does not change. One export may have more of it than the other, but they cannot both lack most."""
    start = max(_start(old), _start(new))
    end = min(old["time"].max(), new["time"].max())
    of_old = old[old["time"].between(start, end)]
    of_new = new[new["time"].between(start, end)]
    if min(len(of_old), len(of_new)) < _FEWEST_EVENTS:
        # With no period in common, a new season has new items and a site without accounts new users. But not both.
        if max(_known(new["user"], old["user"]), _known(new["item"], old["item"])) < _FEWEST_KNOWN_IDS:
            yield f"Hardly any of the export's users or items are known. {_likely_cause(new, old)}"
    elif (agreement := max(_agreement(of_old, new), _agreement(of_new, old))) < least:
        yield (
            f"The export and the one in service agree on only {agreement:.0%} of their common past, beyond chance. "
            f"{_likely_cause(of_new, old)}"
        )


def _agreement(events: pd.DataFrame, others: pd.DataFrame) -> float:
    """The share of a usual user's `events` that `others` has too, where 0 is what shuffled items would get."""
    random = np.random.default_rng(0)
    weights = 1 / events.groupby("user")["user"].transform("size").to_numpy()
    sample = events.iloc[random.choice(len(events), _SAMPLED_EVENTS, p=weights / weights.sum())]
    shuffled = sample.assign(item=random.permutation(sample["item"]))
    found, by_chance = are_among(pd.concat([sample, shuffled]), others).reshape(2, -1).mean(axis=1)
    # Where nearly everyone has had nearly everything, a shuffle does not show.
    if by_chance > 0.9:
        return found
    return max(0.0, (found - by_chance) / (1 - by_chance))


def _likely_cause(new: pd.DataFrame, old: pd.DataFrame) -> str:
    users = _known(new["user"], old["user"])
    items = _known(new["item"], old["item"])
    if min(_known(new["user"], old["item"]), _known(new["item"], old["user"])) > max(0.5, min(users, items)):
        return "Its columns of users and items seem to be swapped."
    for name, share in (("user", users), ("item", items)):
        if share < 0.5:
            return f"{1 - share:.0%} of its {name} ids are new, as if they were spelt in another way."
    return "Its ids are known, so a column seems to be shuffled, or its times shifted."


def _known(ids: pd.Series, among: pd.Series) -> float:
    return ids.drop_duplicates().isin(among.unique()).mean()


def _sizes(events: pd.DataFrame, most_of_one_user: int) -> dict[str, int]:
    by_user = events["user"].value_counts()
    return {
        "events": by_user.clip(upper=most_of_one_user).sum(),
        "users": len(by_user),
        "items": events["item"].nunique(),
    }


def _start(events: pd.DataFrame) -> float:
    return events["time"].quantile(_STRAYS, interpolation="lower")


def _length(events: pd.DataFrame) -> float:
    return events["time"].max() - _start(events)


def _share_at_one_time(events: pd.DataFrame) -> float:
    """Of those at the median time. A time that most events share is the median."""
    times = events["time"]
    return (times == times.quantile(0.5, interpolation="lower")).mean()
