"""A live folder with the scorer that serves it."""

from collections.abc import Sequence
from pathlib import Path

from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.served import Served
from recbole_vq.store.opened import Opened


class ServedFolder(LiveFolder):
    """`served` is swapped whole, so a call that took it goes on with one version. Slow work never holds its lock."""

    served: Served

    def __init__(self, folder: str | Path, mirror: Path | None = None) -> None:
        self._has_served = False
        super().__init__(folder, mirror)

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Put the texts' vectors in the encoder's cache, so that other writers need not wait for the encoder."""
        info = self.served.state.info
        if info["text_encoder"] and (texts := [*filter(None, texts)]):
            text_vectors(info, texts, texts, width=0)

    def _take_up(self, opened: Opened) -> None:
        served = Served(opened)
        if self._has_served and self.served.has_scored:
            served.warm_up()
        if self._has_served and self.served.has_indexed_words:
            served.index_words()
        self.served = served
        self._has_served = True
        super()._take_up(opened)

    def _follow_and_catch_up(self) -> bool:
        news = super()._follow_and_catch_up()
        if news and self.served.has_scored:
            self.served.warm_up()
        return news
