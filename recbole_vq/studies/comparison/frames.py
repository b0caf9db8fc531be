"""DataFrames as a comparison's data sets."""

import hashlib
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from recbole_vq.corpus.readers.preparing import OPTIONS, prepare
from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.studies.comparison.options import Labelled


def prepare_frames(datasets: Labelled, flags: dict[str, Any], output: Path) -> tuple[Labelled, dict[str, Any]]:
    """The data sets with each DataFrame written under `output`, and the flags without the options of `prepare`."""
    frames = [label for label, own in datasets.items() if isinstance(own.get("dataset"), pd.DataFrame)]
    if not frames:
        return datasets, flags
    if "data_path" in flags:
        raise SettingsError("data_path does not apply to a DataFrame. Give it with the data set that it is for.")
    shared, flags = _divided(flags)
    prepared = dict(datasets)
    for label in frames:
        options, settings = _divided(datasets[label])
        try:
            folder = _written(settings["dataset"], shared | options, re.sub(r"[^\w-]", "_", label), output / ".data")
        except RecboleVQError as error:
            raise type(error)(f"{label}: {error}") from error
        prepared[label] = settings | {"dataset": folder.name, "data_path": str(folder.parent)}
    return prepared, flags


def _divided(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    options = {key: value for key, value in given.items() if key in OPTIONS}
    return options, {key: value for key, value in given.items() if key not in options}


def _written(frame: pd.DataFrame, options: dict[str, Any], name: str, root: Path) -> Path:
    """The folder goes by its contents, so nothing is replaced, and an earlier run's settings.yaml still holds."""
    if not {"user", "item"} <= options.keys():
        raise SettingsError("Name the DataFrame's columns, as in user='CustomerID', item='StockCode', time='Date'.")
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=root) as draft:
        written = Path(draft, name)
        prepare(frame, output=written, **options)
        digest = hashlib.sha256()
        for path in sorted(written.glob(f"{name}.*")):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        folder = root / digest.hexdigest()[:10] / name
        if not folder.is_dir():
            folder.parent.mkdir(exist_ok=True)
            written.rename(folder)
    return folder
