"""The control group of a test: who is in it, and what makes its lists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.families.scorer import Scorer, Scores
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.placing import placed
from recbole_vq.serving.impact.records import CONTROL, MODEL, Viewer
from recbole_vq.serving.queries import Request, query_of
from recbole_vq.serving.scoring import current_inputs, full_scorer
from recbole_vq.serving.served import Served
from recbole_vq.settings.props import props_folder
from recbole_vq.store.change import Change
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.opened import Opened
from recbole_vq.store.reading import PartReader
from recbole_vq.store.shown import NO_USER
from recbole_vq.store.state import State

BASELINES = ("Trending", "MostPop", "BuyAgain", "TIFUKNN", "PCTM")
"""Those that need no training."""


class Control:
    """From the text of `--control`: a baseline's name or a version's number, a colon, and the share of the users."""

    def __init__(self, given: str) -> None:
        name, _, share = given.partition(":")
        self.name = {each.casefold(): each for each in BASELINES}.get(name.casefold(), name)
        try:
            self.share = float(share)
        except ValueError:
            self.share = 0
        if not 0 < self.share < 1 or not (self.name in BASELINES or self.name.isdecimal()):
            raise SettingsError(
                f"--control cannot be {given!r:.60}. Give {', '.join(BASELINES)} or the number of a version, and a "
                "share of the users between 0 and 1, as in Trending:0.1 or 3:0.5."
            )
        self.text = f"{self.name}:{self.share:g}"
        self._version: Version | None = None

    def group_of(self, viewer: Viewer) -> str:
        """By the hash of the id alone, so it is the same on any machine, and a larger share only adds users."""
        is_control = viewer.number != NO_USER and viewer.number < self.share * 2**63
        return CONTROL if is_control else MODEL

    def served(self, opened: Opened) -> Served:
        """For a folder that has just been opened, and that no other thread has yet."""
        if self.name in BASELINES:
            return _ServedBaseline(opened, self.name)
        content = opened.state.content()
        state = _FollowingState(placed(self._stored(opened, content), content.corpus, content.version), opened.state)
        opened.listeners.append(state.follow)
        served = _ServedControl(opened, state)
        served.version = int(self.name)
        return served

    def _stored(self, opened: Opened, content: ModelFolder) -> Version:
        """A version that later ones have pushed out of the folder goes on from memory."""
        manifest = opened.manifest
        number = int(self.name)
        kept = [version.number for version in manifest.versions]
        if number == manifest.serving:
            self._version = content.version
        elif number in kept:
            self._version = PartReader(opened.folder).version(manifest.version(number))
        elif self._version:
            self._version = self._version.without_users(content.corpus.erasures)
        else:
            numbers = ", ".join(map(str, kept))
            raise SettingsError(f"--control: {opened.folder} holds no version {number}. Give one of {numbers}.")
        return self._version


class _ServedControl(Served):
    def similar(self, items: np.ndarray) -> Scores:
        """A control that has no measure of likeness takes the item for a history, since its users need a list too."""
        try:
            return super().similar(items)
        except SettingsError:
            return self.scorer().score([query_of(self.state, Request(fresh=item)) for item in items[:, None]])


class _ServedBaseline(_ServedControl):
    """It counts the events that the version in service has, so it needs no copy of them."""

    def __init__(self, opened: Opened, name: str) -> None:
        super().__init__(opened)
        self._name = name
        self._settings = _default_settings(name)
        self.recommends_seen |= self._settings.get("exclude_seen") is False

    def _new_scorer(self) -> Scorer:
        inputs = current_inputs(self.state)
        return full_scorer(replace(inputs, family="counts", model=self._name, settings=self._settings, arrays={}))


def _default_settings(name: str) -> Mapping[str, Any]:
    """A baseline's own, counting people as under `fit`. Trending fades as what sells now does."""
    # Only a server with a baseline needs these.
    import yaml

    from recbole_vq.families.counts.selling import DAY, USUAL_HALF_LIFE

    path = props_folder() / f"{name}.yaml"
    own = yaml.safe_load(path.read_bytes()) if path.exists() else {}
    return own | {"count_people": True, "half_life_days": USUAL_HALF_LIFE / DAY}


class _FollowingState(State):
    """The corpus in service under another version's numbers, which takes the same changes."""

    def __init__(self, content: ModelFolder, leader: State) -> None:
        super().__init__(content)
        self._leader = leader
        # The version may know items that the present export lacks.
        self.offered = self.offered & (leader.items.numbers(self.items.ids) >= 0)

    def follow(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self.apply([self._renumbered(change)])

    def _renumbered(self, change: Change) -> Change:
        """Without the codes of new items, which are the other version's."""
        draft = Draft(self)
        leader = self._leader
        draft.numbered(self.users, change.new_users)
        added = draft.numbered(self.items, change.new_items)

        def items(numbers: Sequence[int]) -> list[int]:
            return draft.known(self.items, [leader.items.ids[item] for item in numbers]).tolist()

        def pairs(given: Sequence[tuple[int, Any]]) -> list[tuple[int, Any]]:
            own = items([item for item, _ in given])
            return [(item, value) for item, (_, value) in zip(own, given, strict=True)]

        events = dict(change.events)
        if events:
            events["items"] = items(events["items"])
            events["users"] = draft.known(self.users, [leader.users.ids[user] for user in events["users"]]).tolist()
        return replace(
            change,
            new_items=draft.change.new_items,
            new_users=draft.change.new_users,
            texts=pairs(change.texts),
            attributes={name: pairs(values) for name, values in change.attributes.items()},
            retired=items(change.retired),
            restored=items(change.restored) + added[added < len(self.items)].tolist(),
            events=events,
            event_ids=[],
            encoded=[],
            patch={},
        )
