"""A run's folder: claiming it, its log, and the settings that a resumed run must share."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from recbole_vq.config import Config
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.files import write_text
from recbole_vq.settings import read_settings

_SETTINGS = "settings.yaml"
_CONTENTS = ("result.json", "per_user.npz", "model", "checkpoints", "log.txt", _SETTINGS)
_OF_THE_FOLDER = ("output", "resume", "overwrite", "checkpoint_dir")
_MAY_CHANGE = {"epochs", "stopping_step", "show_progress", "gpu_id", "use_gpu", "refit", "recommend_seen"}


@contextmanager
def run_folder(config: Config, **extra_settings: Any) -> Iterator[Path]:
    """Claim the output folder, and send the package's log to it. Points the config's checkpoints there."""
    folder = choose_folder(config)
    folder.mkdir(parents=True, exist_ok=True)
    settings = {key: value for key, value in config.settings.items() if key not in _OF_THE_FOLDER} | extra_settings
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise SettingsError(f"Another run is using {folder}. Wait for it, or choose another --output.") from error
    with lock:
        if not _holds_run(folder) or config["overwrite"]:
            _clear(folder, config)
        elif config["resume"]:
            _check_same(settings, folder)
        else:
            raise SettingsError(
                f"{folder} already holds a run. Pass --resume=True to continue it, --overwrite=True to replace it, "
                "or another --output."
            )
        write_text(folder / _SETTINGS, yaml.safe_dump(settings))
        logger, log = logging.getLogger("recbole_vq"), logging.FileHandler(folder / "log.txt", encoding="utf-8")
        log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        level = logger.level
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        # Python prints warnings by itself only while no handler is set, and the log file is one.
        handlers = [log] if logger.hasHandlers() or logging.lastResort is None else [log, logging.lastResort]
        for handler in handlers:
            logger.addHandler(handler)
        try:
            yield folder
        finally:
            for handler in handlers:
                logger.removeHandler(handler)
            logger.setLevel(level)
            log.close()


def choose_folder(config: Config) -> Path:
    """`output`, or else a new numbered folder under runs/; the latest of those to resume."""
    if not config["output"]:
        numbered = (Path("runs", f"{config['model']}-{config['dataset']}-{number}") for number in count(1))
        latest = next(numbered)
        while _holds_run(latest) or _in_use(latest):
            following = next(numbered)
            if config["resume"] and not _holds_run(following):
                break
            latest = following
        config["output"] = str(latest)
    config["checkpoint_dir"] = str(Path(config["output"], "checkpoints"))
    return Path(config["output"])


def check_same_data(folder: Path, fingerprint: str) -> None:
    """Record what the run trains on, and refuse to resume it on anything else."""
    path = folder / "checkpoints" / "data.txt"
    if _holds_run(folder) and path.is_file() and path.read_text(encoding="utf-8") != fingerprint:
        raise DataError(f"The data has changed since the run in {folder} began. Pass --overwrite=True to start again.")
    write_text(path, fingerprint)


def _holds_run(folder: Path) -> bool:
    """A run that failed before its first checkpoint left nothing worth keeping."""
    return (folder / "result.json").exists() or (folder / "model").exists() or any(folder.glob("checkpoints/**/*.pth"))


def _in_use(folder: Path) -> bool:
    try:
        if folder.is_dir():
            FileLock(folder / ".lock").acquire(timeout=0).lock.release()
    except Timeout:
        return True
    return False


def _clear(folder: Path, config: Config) -> None:
    if config["pretrained"] and Path(config["pretrained"]).resolve() == (folder / "model").resolve():
        raise SettingsError(f"Overwriting {folder} would delete the pre-trained model. Choose another --output.")
    if not (folder / _SETTINGS).is_file():
        if foreign := [name for name in _CONTENTS if (folder / name).exists()]:
            raise SettingsError(f"{folder} is no run's folder, and holds {foreign[0]}. Choose another --output.")
        return
    for path in (folder / name for name in _CONTENTS):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def _check_same(settings: Mapping[str, Any], folder: Path) -> None:
    earlier = read_settings(folder / _SETTINGS)
    for key in sorted({*earlier, *settings} - _MAY_CHANGE):
        if earlier.get(key) != settings.get(key):
            raise SettingsError(
                f"The run in {folder} began with {key}={earlier.get(key)}, not {settings.get(key)}. To resume it, pass "
                f"--config_files={folder / _SETTINGS}; to start again, --overwrite=True."
            )
