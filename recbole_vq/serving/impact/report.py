"""What the lists have earned, for each placement and group, and who is ahead."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.impact.attribution import Outcome, Trial, trials_of
from recbole_vq.serving.impact.intervals import (
    CONFIDENCE,
    Interval,
    difference_of,
    growth_to_detect,
    lift_of,
    mean_of,
)
from recbole_vq.serving.impact.recorder import Recorder
from recbole_vq.serving.impact.records import CONTROL, MODEL
from recbole_vq.store.opened import Opened
from recbole_vq.store.shown import KEPT_DAYS, ShownFile

logger = logging.getLogger(__name__)

FEWEST_USERS = 30
"""In each group, for a verdict."""
_SMALLEST_LIFT = 0.05
"""No users are asked for to find a smaller one."""


class Measure(NamedTuple):
    """`of` gives one user's part in the mean. A refund takes back no more than the user has spent."""

    words: str
    of: Callable[[Outcome], float]
    is_rate: bool


MEASURES = {
    "click_rate": Measure("click rate", lambda user: user.clicks / user.lists, True),
    "purchase_rate": Measure("purchase rate", lambda user: user.purchases / user.lists, True),
    "value_per_user": Measure("value per user from the lists", lambda user: max(user.value, 0), False),
    "total_value_per_user": Measure("total value per user", lambda user: max(user.total_value, 0), False),
}


class Measures(BaseModel):
    click_rate: Interval | None = None
    purchase_rate: Interval | None = None
    value_per_user: Interval | None = None
    total_value_per_user: Interval | None = None


class GroupReport(Measures):
    users: int
    lists: int
    clicks: int
    purchases: int
    value: float


class PlacementReport(BaseModel):
    placement: str
    control: str | None = Field(description="The server's --control. Each has a report of its own")
    verdict: str = Field(description="Who is ahead, or how many more users it needs")
    ahead: Literal["model", "control"] | None
    more_users: int | None
    decided_by: str = Field(description="The measure that the verdict is about")
    groups: dict[str, GroupReport] = Field(description="model and control, each with its counts and its measures")
    difference: Measures = Field(description="The model's less the control's")
    lift: Measures = Field(description="The model's over the control's, less 1")
    first_time: float
    last_time: float
    switched_users: int = Field(description="Users whom a sign-in moved. They count for their first group")
    lists_without_user: int = Field(description="They count for no group")


class Report(BaseModel):
    summary: str = Field(description="Each placement's verdict")
    confidence: float
    kept_days: int
    placements: list[PlacementReport]


class _Verdict(NamedTuple):
    sentence: str
    ahead: Literal["model", "control"] | None = None
    more_users: int | None = None


def read_report(folder: Path) -> Report:
    """With the records that other machines have sent to the folder's store, if that is up."""
    live = LiveFolder(folder)
    try:
        with closing(Recorder(live.shown)) as recorder:
            recorder.tidy()
    except OSError as error:
        logger.warning(f"The report has only the lists that {folder} holds now. {error}")
    return report_of(live.opened, live.shown)


def report_of(opened: Opened, file: ShownFile) -> Report:
    placements = [*map(placement_report, trials_of(opened, file))]
    summary = "\n".join(f"{each.placement}: {each.verdict}" for each in placements)
    nothing = f'No list was recorded in the last {KEPT_DAYS} days. Give POST /recommend a "placement".'
    return Report(summary=summary or nothing, confidence=CONFIDENCE, kept_days=KEPT_DAYS, placements=placements)


def placement_report(trial: Trial) -> PlacementReport:
    everyone = [*trial.outcomes.values()]
    has_values = any(user.total_value > 0 for user in everyone)
    members = {group: [user for user in everyone if user.group == group] for group in (MODEL, CONTROL)}
    groups = {group: _counted(users) for group, users in members.items() if users}
    difference = Measures()
    lift = Measures()
    for name, measure in MEASURES.items():
        if not (measure.is_rate or has_values):
            continue
        values = {group: np.array([*map(measure.of, members[group])], dtype=np.float64) for group in groups}
        means = {}
        for group, own in values.items():
            means[group] = mean_of(own, np.concatenate([*values.values()]), 1 if measure.is_rate else math.inf)
            setattr(groups[group], name, means[group])
        if len(means) == 2:
            setattr(difference, name, difference_of(means[MODEL], means[CONTROL]))
            setattr(lift, name, lift_of(means[MODEL], means[CONTROL]))

    # One measure decides, since the best of four would differ by chance far more often.
    decided_by = "purchase_rate" if any(user.purchases for user in everyone) else "click_rate"
    if has_values:
        decided_by = "total_value_per_user"
    verdict = _verdict(trial.control, groups, decided_by, getattr(difference, decided_by), getattr(lift, decided_by))
    return PlacementReport(
        placement=trial.placement,
        control=trial.control,
        verdict=verdict.sentence,
        ahead=verdict.ahead,
        more_users=verdict.more_users,
        decided_by=decided_by,
        groups=groups,
        difference=difference,
        lift=lift,
        first_time=trial.first_time,
        last_time=trial.last_time,
        switched_users=sum(user.has_switched for user in everyone),
        lists_without_user=trial.lists_without_user,
    )


def control_name(control: str) -> str:
    name = control.partition(":")[0]
    return f"version {name}" if name.isdecimal() else name


def lift_range(lift: Interval) -> str:
    return f"{lift.low:+.1%} or more" if lift.high is None else f"{lift.low:+.1%} to {lift.high:+.1%}"


def _counted(users: Sequence[Outcome]) -> GroupReport:
    return GroupReport(
        users=len(users),
        lists=sum(user.lists for user in users),
        clicks=sum(user.clicks for user in users),
        purchases=sum(user.purchases for user in users),
        value=sum(user.value for user in users),
    )


def _verdict(
    control: str | None, groups: dict[str, GroupReport], measure: str, difference: Interval, lift: Interval | None
) -> _Verdict:
    if control is None:
        return _Verdict("These lists had no control group. For one, serve with --control=Trending:0.1.")
    rival = control_name(control)
    share = float(control.partition(":")[2])
    users = {group: groups[group].users if group in groups else 0 for group in (MODEL, CONTROL)}
    lacking = max((FEWEST_USERS - users[MODEL]) / (1 - share), (FEWEST_USERS - users[CONTROL]) / share)
    if lacking > 0:
        more = _rounded_up(lacking)
        return _Verdict(f"It is too early to compare with {rival}: it needs at least {more:,} more users.", None, more)

    words = MEASURES[measure].words
    finding = f"{rival} has a {words} of 0"
    if lift:
        finding = f"the model's {words} is {lift.estimate:+.1%} ({CONFIDENCE:.0%} interval {lift_range(lift)})"
    assert difference.high is not None
    if difference.low > 0:
        return _Verdict(f"The model is ahead of {rival}: {finding}.", "model")
    if difference.high < 0:
        return _Verdict(f"The control, {rival}, is ahead: {finding}.", "control")

    size = max(abs(difference.estimate), _SMALLEST_LIFT * getattr(groups[CONTROL], measure).estimate)
    if not size:
        return _Verdict("No event has followed any list. Send events, with the user or the list_id of their list.")
    growth = growth_to_detect(difference, size)
    if growth <= 1:
        return _Verdict(f"The model and {rival} are level: {finding}.", None, 0)
    more = _rounded_up((growth - 1) * sum(users.values()))
    sentence = f"It needs about {more:,} more users to tell the model from {rival}: so far, {finding}."
    return _Verdict(sentence, None, more)


def _rounded_up(count: float) -> int:
    """To two digits."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step
