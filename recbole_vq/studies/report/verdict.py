"""The sentences that a report opens with: who won, and whether that could be chance."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from recbole_vq.studies.report.significance import SIGNIFICANCE
from recbole_vq.studies.report.summary import Group, Row
from recbole_vq.studies.report.tables import metric_name, p_text

_SHARE = re.compile(r"(\d+)%")


class Verdict(NamedTuple):
    """`context` sets the winner beside the added baselines, and names the models that could not take part."""

    sentence: str
    context: str


def verdicts(groups: Sequence[Group]) -> list[Verdict]:
    return [Verdict(_who_won(group), " ".join([*_beside_baselines(group), *_absent(group)])) for group in groups]


def split_warnings(groups: Sequence[Group]) -> list[str]:
    """What the runs found wrong with the data, each thing once. A share that differs among them becomes a range."""
    shares: dict[tuple[str, ...], list[list[str]]] = {}
    places: dict[tuple[str, ...], dict[str, None]] = {}
    for group in groups:
        for warning in (warning for result in group.results for warning in result["warnings"] or ()):
            parts = _SHARE.split(warning)
            words = tuple(parts[::2])
            shares.setdefault(words, []).append(parts[1::2])
            places.setdefault(words, {})[group.title] = None
    warnings = []
    for words, found in shares.items():
        ranges = [_range_of([*map(int, figures)]) for figures in zip(*found, strict=True)]
        text = "".join(word + figure for word, figure in zip(words, [*ranges, ""], strict=True))
        warnings.append(
            text if len(places[words]) == len(groups) else f"{text} This is in: {'; '.join(places[words])}."
        )
    return warnings


def _range_of(shares: list[int]) -> str:
    return " to ".join(f"{share}%" for share in sorted({min(shares), max(shares)}))


def _who_won(group: Group) -> str:
    scores, metric, place = group.scores, metric_name(group.metric), group.title
    if not scores:
        return f"No model has a result on {place}."
    best = group.ranked[0]
    score = f"{metric} {scores[best.label]:.4f}"
    if len(scores) == 1:
        return f"{best.label} scores {score} on {place}, and no other model has a result."
    second = group.ranked[1]
    if scores[best.label] == scores[second.label]:
        return f"{best.label} and {second.label} tie for first on {place}, with {score}."
    winner = f"The added baseline {best.label}" if best.is_added_baseline else best.label
    lead = f"its lead over {second.label} ({scores[second.label]:.4f})"
    if group.lead is None:
        return f"{winner} scores best on {place} with {score}, but {lead} cannot be tested over users."
    p = "p < 0.001" if group.lead.p < 0.001 else f"p = {p_text(group.lead.p)}"
    if group.lead.p < SIGNIFICANCE:
        return f"{winner} wins on {place} with {score}, and {lead} is significant ({p})."
    return f"{winner} scores best on {place} with {score}, but {lead} is not significant ({p})."


def _beside_baselines(group: Group) -> list[str]:
    scores = group.scores
    scored = [row for row in group.ranked if row.label in scores]
    best_added = next((row for row in scored if row.is_added_baseline), None)
    if best_added is None or all(row.is_added_baseline for row in scored):
        return []
    behind = [row for row in scored[scored.index(best_added) :] if not row.is_added_baseline]
    behind = [row for row in behind if scores[row.label] != scores[best_added.label]]
    level = f"{best_added.label} ({scores[best_added.label]:.4f})"
    if not behind:
        return [f"No model falls short of the best added baseline, {level}."]
    return [f"The best added baseline, {level}, scores better than {_names(behind)}."]


def _absent(group: Group) -> list[str]:
    missing = [row for row in group.rows if not row.results]
    failed, pending = [row for row in missing if row.failures], [row for row in missing if not row.failures]
    return [f"{what}: {_names(rows)}." for what, rows in (("Failed", failed), ("Not run yet", pending)) if rows]


def _names(rows: Sequence[Row]) -> str:
    *first, last = (row.label for row in rows)
    separator = "; " if any("," in row.label for row in rows) else ", "
    return f"{separator.join(first)} and {last}" if first else last
