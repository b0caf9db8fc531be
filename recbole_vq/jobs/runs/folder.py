"""A run's folder: claiming it, its log, what a resumed run must share, and replacing an earlier run."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.files import write_json, write_text
from recbole_vq.jobs.runs import files as names
from recbole_vq.jobs.runs.claim import claim, is_claimed
from recbole_vq.jobs.runs.files import holds_run, refuse_foreign, remove_empty, remove_run, run_files
from recbole_vq.jobs.runs.identity import changed_since
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.store.reading import holds_model

_DRAFT = ".draft"
_OF_THE_FOLDER = ("output", "resume", "overwrite", "checkpoint_dir")


@dataclass(frozen=True)
class RunFolder:
    """The run writes to `work`. That is `path` itself, unless an earlier run lies there until this one is whole."""

    path: Path
    work: Path

    def check_same_data(self, rows: str, inputs: str) -> None:
        """Record digests of the split and of all else that is read, and refuse to resume on anything else."""
        digests = {self.work / names.DATA_DIGEST: rows, self.work / names.INPUT_DIGEST: inputs}
        for path, digest in digests.items():
            if holds_run(self.work) and path.is_file() and path.read_text(encoding="utf-8") != digest:
                raise DataError(
                    f"The data has changed since the run in {self.path} began. Pass --overwrite=True to start again."
                )
        for path, digest in digests.items():
            write_text(path, digest)

    @property
    def model(self) -> Path:
        return self.path / names.MODEL

    def finish(self, result: Mapping[str, Any]) -> None:
        """Put the finished run's files in place, result.json last."""
        if self.work != self.path:
            remove_run(self.path)
            self._move_in()
        write_json(self.path / names.RESULT, result)

    def _move_in(self) -> None:
        for path in [*run_files(self.work)]:
            target = self.path / path.relative_to(self.work)
            target.parent.mkdir(parents=True, exist_ok=True)
            # The log is still open, and Windows cannot rename an open file.
            (shutil.copyfile if path.name == names.LOG else Path.replace)(path, target)
            remove_empty(path.parent, self.work)


@contextmanager
def run_folder(config: Config, **extra_settings: Any) -> Iterator[RunFolder]:
    """Claim the output folder, and send the package's log to it. Points the config's checkpoints there."""
    path = choose_folder(config)
    check_output(config)
    with claim(path):
        folder = RunFolder(path, _place_of_work(config, path, extra_settings))
        config["checkpoint_dir"] = str(folder.work / names.CHECKPOINTS)
        settings = {key: value for key, value in config.settings.items() if key not in _OF_THE_FOLDER}
        (path / names.MARK).touch()
        write_text(folder.work / names.SETTINGS, yaml.safe_dump(settings | extra_settings))
        try:
            with _logging_to(folder.work / names.LOG):
                yield folder
        finally:
            if not holds_run(path / _DRAFT):
                _discard(path / _DRAFT)


def choose_folder(config: Config) -> Path:
    """`output`, or else a new numbered folder under runs/; the latest of those to resume."""
    if not config["output"]:
        numbered = (Path("runs", f"{config['model']}-{config['dataset']}-{number}") for number in count(1))
        latest = next(numbered)
        while holds_run(latest) or is_claimed(latest):
            following = next(numbered)
            if config["resume"] and not holds_run(following):
                break
            latest = following
        config["output"] = str(latest)
    return Path(config["output"]).expanduser()


def check_output(settings: Config) -> None:
    """Raise unless a run with these settings may write to its `output`."""
    folder = Path(settings["output"]).expanduser()
    refuse_foreign(folder)
    if holds_run(folder) and not (settings["overwrite"] or settings["resume"]):
        raise SettingsError(
            f"{folder} already holds a run. Pass --resume=True to continue it, --overwrite=True to replace it, "
            "or another --output."
        )
    if not getattr(settings.model_class, "family", None):
        refuse_to_orphan(folder / names.MODEL, settings["model"])
    if settings["pretrained"] and Path(settings["pretrained"]).resolve() == (folder / names.MODEL).resolve():
        raise SettingsError(f"A run in {folder} would replace the pre-trained model. Choose another --output.")


def refuse_to_orphan(model_folder: Path, model: str) -> None:
    """For a run that leaves no model folder. The one that is there may be in service, and holds its users' events."""
    if holds_model(model_folder):
        raise SettingsError(
            f"{model_folder} is a model folder, and this run of {model} leaves none to take its place. Choose another "
            "--output, or delete that folder if nothing in it is needed."
        )


def _place_of_work(config: Config, folder: Path, extra_settings: Mapping[str, Any]) -> Path:
    check_output(config)
    draft = folder / _DRAFT
    if not holds_run(folder):
        remove_run(folder)
        return folder
    if config["overwrite"]:
        _discard(draft)
        return draft
    if holds_run(draft) and not _differences(config, draft, extra_settings):
        return draft
    if differences := _differences(config, folder, extra_settings):
        key, earlier = differences[0], read_settings(folder / names.SETTINGS)
        raise SettingsError(
            f"The run in {folder} began with {key}={earlier.get(key)}, not {extra_settings.get(key, config[key])}. "
            f"To resume it, pass --config_files={folder / names.SETTINGS}; to start again, --overwrite=True."
        )
    return folder


def _differences(config: Config, folder: Path, extra_settings: Mapping[str, Any]) -> list[str]:
    earlier = read_settings(folder / names.SETTINGS)
    extra = [key for key, value in extra_settings.items() if earlier.pop(key, None) != value]
    return extra + [key for key in changed_since(config, earlier) if key not in extra_settings]


def _discard(draft: Path) -> None:
    remove_run(draft)
    remove_empty(draft, draft.parent)


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    logger, log = logging.getLogger("recbole_vq"), logging.FileHandler(path, encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    # Python prints warnings by itself only while no handler is set, and the log file is one.
    handlers = [log] if logger.hasHandlers() or logging.lastResort is None else [log, logging.lastResort]
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
        logger.setLevel(level)
        log.close()
