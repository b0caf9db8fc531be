"""A folder's path, followed through other processes' changes, retraining and replacement."""

import errno
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from recbole_vq.errors import ModelFolderError, RecboleVQError
from recbole_vq.serving.draft import Draft
from recbole_vq.serving.encoding import text_vectors
from recbole_vq.serving.retraining import with_changes_of
from recbole_vq.serving.served import Served
from recbole_vq.store.change import Change
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import change_folder
from recbole_vq.store.locks import Rank, only_writer, thread_lock
from recbole_vq.store.opened import Opened
from recbole_vq.store.state import State

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

SECONDS_TO_WAIT_FOR_A_FOLDER = 5.0
"""Between the two renames that put a folder in another's place, there is none."""


class Source:
    """`served` is swapped whole, so a call that took it goes on with one folder. Slow work never holds its lock."""

    def __init__(self, folder: str | Path) -> None:
        given = Path(folder).expanduser()
        opened = Opened(given)
        # Links stay unresolved, so that one which is pointed at another folder is followed.
        self.folder = opened.folder = given.absolute()
        self.__setstate__((self.folder, Served(opened)))

    def __getstate__(self) -> tuple[Path, Served]:
        return self.folder, self.served

    def __setstate__(self, values: tuple[Path, Served]) -> None:
        self.folder, self.served = values
        self._changing, self._complaint = thread_lock(Rank.CHANGE), ""

    def refresh(self) -> bool:
        """Whether anything was new. A folder that cannot be read gets one warning, and what was loaded stays."""
        with self._changing:
            try:
                news = self._follow() | self.served.opened.catch_up()
                if news and self.served.has_scored:
                    self.served.warm_up()
            except (RecboleVQError, OSError) as error:
                is_passing = isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.ESTALE)
                if str(error) != self._complaint and not (is_passing and not self.served.opened.is_current()):
                    logger.warning(f"Going on with the model as it was loaded: {error}")
                self._complaint = str(error)
                return False
            self._complaint = ""
            return news

    def change(self, drafted: Callable[[Draft], object]) -> Change:
        """Store what `drafted` makes of the latest state. It is called again if the folder is replaced under it."""

        def write(opened: Opened) -> Change:
            draft = Draft(opened.state)
            drafted(draft)
            if draft.change:
                opened.append(draft.change)
            return draft.change

        return self._as_only_writer(write)

    def rewrite(self, rewritten: Callable[[State], ModelFolder | None]) -> None:
        def write(opened: Opened) -> None:
            if content := rewritten(opened.state):
                opened.rewrite(content)

        self._as_only_writer(write)

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Put the texts' vectors in the encoder's cache, so that other writers need not wait for the encoder."""
        info, texts = self.served.state.info, [*filter(None, texts)]
        if texts and info["text_encoder"]:
            text_vectors(info, texts, texts, width=0)

    def _as_only_writer(self, write: Callable[[Opened], Result]) -> Result:
        with self._changing:
            deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_FOLDER
            while True:
                try:
                    self._follow()
                    opened = self.served.opened
                    with only_writer(self.folder):
                        if opened.is_current():
                            opened.catch_up()
                            result = write(opened)
                            break
                except (ModelFolderError, OSError) as error:
                    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
                    if is_full or self.served.opened.is_current() or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)
            if not opened.is_current():
                self.refresh()
            return result

    def _follow(self) -> bool:
        """Take up the folder's snapshot if it is another, and say whether it was."""
        old = self.served
        if old.opened.is_current():
            return False
        opened = Opened(self.folder)
        if old.state.changed and not opened.is_heir_of(old.opened):
            self._carry_over(old.state.content())
            opened = opened if opened.is_current() else Opened(self.folder)
        served = Served(opened)
        if old.has_scored:
            served.warm_up()
        self.served = served
        return True

    def _carry_over(self, old: ModelFolder) -> None:
        """Whoever moved the new folder here could not know of the latest changes to the old one."""
        try:
            change_folder(self.folder, lambda new: with_changes_of(new, old))
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            logger.warning(f"{self.folder} is read-only, so the changes to the folder before it are not carried over.")
