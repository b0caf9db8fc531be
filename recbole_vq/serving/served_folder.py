"""A live folder with the scorer that serves it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.impact.control import Control
from recbole_vq.serving.impact.records import CONTROL, MODEL
from recbole_vq.serving.served import Served
from recbole_vq.store.opened import Opened


class ServedFolder(LiveFolder):
    """`served` is swapped whole, so a call that took it goes on with one version. Slow work never holds its lock.

    `groups` has what serves each group of users: the version in service, and any `control`.
    """

    def __init__(self, folder: str | Path, mirror: Path | None = None, control: Control | None = None) -> None:
        self.control = control
        self.groups: dict[str, Served] = {}
        super().__init__(folder, mirror)

    def __getstate__(self) -> dict[str, Any]:
        """A control is the server's own."""
        return super().__getstate__() | {"control": None, "groups": {MODEL: self.served}}

    @property
    def served(self) -> Served:
        return self.groups[MODEL]

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Put the texts' vectors in the encoder's cache, so that other writers need not wait for the encoder."""
        info = self.served.state.info
        if info["text_encoder"] and (texts := [*filter(None, texts)]):
            text_vectors(info, texts, texts, width=0)

    def _take_up(self, opened: Opened) -> None:
        groups = {MODEL: Served(opened)}
        if self.control:
            groups[CONTROL] = self.control.served(opened)
        for group, old in self.groups.items():
            if old.has_scored:
                groups[group].warm_up()
            if old.has_indexed_words:
                groups[group].index_words()
        self.groups = groups
        super()._take_up(opened)

    def _follow_and_catch_up(self) -> bool:
        news = super()._follow_and_catch_up()
        for served in self.groups.values():
            if news and served.has_scored:
                served.warm_up()
        return news
