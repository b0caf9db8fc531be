"""RecBole's trainer opens `log_tensorboard/` in the working directory as it is constructed, with no setting for it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch

from torch.utils.tensorboard import SummaryWriter


def tensorboard_in(folder: Path | None) -> AbstractContextManager[Any]:
    """Trainers constructed within this context log to `folder`, or nowhere."""
    return patch("recbole.trainer.trainer.get_tensorboard", lambda _: SummaryWriter(folder) if folder else Mock())
