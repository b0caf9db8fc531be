"""From a table of events to a model that is ready to serve, with no settings."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from recbole_vq.checks import recbole_folder
from recbole_vq.config import Config
from recbole_vq.data.whole_log import WholeLog
from recbole_vq.errors import SettingsError
from recbole_vq.experiment.account import choices_text, examples_text, scores_text
from recbole_vq.experiment.choices import SAMPLED_USERS, choose, on_a_sample
from recbole_vq.experiment.claim import claim
from recbole_vq.experiment.large import can_sample, run_large
from recbole_vq.experiment.pace import Pace
from recbole_vq.experiment.run import run
from recbole_vq.experiment.run_files import MODEL, remove_empty
from recbole_vq.experiment.run_folder import check_output
from recbole_vq.serving.recommender import Recommender
from recbole_vq.serving.retraining import own_tables, with_changes_of
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_folder
from recbole_vq.store.manifest import MANIFEST
from recbole_vq.tables.datasets import dataset_files
from recbole_vq.tables.formats import TableLike
from recbole_vq.tables.preparing import OPTIONS, read_to_prepare, write_prepared
from recbole_vq.training.processes import shared_job
from recbole_vq.training.sharing import require_shareable

_DATASET, _PREPARED = "events", ".prepared"
_EXAMPLE = "ml-100k"


@shared_job
def fit(
    events: TableLike,
    *,
    output: str | Path | None = None,
    model: str | type | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    quiet: bool = False,
    sample: int = 2_000_000,
    **options: Any,
) -> Recommender:
    """Choose a split, train, score against simple rules, refit on everything, and return the model.

    Args:
        events: A DataFrame, a path, or "-" for standard input. A model folder trains again on its own events,
            and "ml-100k" is the log of films that comes with RecBole.
        output: The folder for model/ and result.json. For a model folder, by default the one that holds it.
        model: Any model that can be served. By default VQRank.
        config_files: YAML files of settings, later ones winning.
        quiet: Print nothing but warnings, and the bars of long stages.
        sample: In a log of more events, the model trains on random users with this many. Counts read all of them.
        **options: The options of `prepare`, of which `user` and `item` are needed, and any setting, such as `minutes`.
            A setting wins over what would be chosen.
    """
    if type(sample) is not int or sample < 1:
        raise SettingsError(f"--sample cannot be {sample!r}. Use a whole number of events, from 1 up.")
    columns = {key: options.pop(key) for key in OPTIONS & options.keys()}
    source = _model_folder(events)
    output = _output(output, source)
    in_place = source is not None and source.resolve() == (output / MODEL).resolve()
    options = {"overwrite": in_place, **options, "output": str(output), "data_path": str(output / _PREPARED)}
    given = _checked_config(model, config_files, options)
    pace, finish = Pace(given["minutes"]), None
    if source:
        events, columns, finish = _again(source, columns, in_place=in_place)
    elif isinstance(events, str) and events == _EXAMPLE and not Path(events).exists():
        events, columns = _example(columns)
    elif not {"user", "item"} <= columns.keys():
        raise SettingsError("Name the columns of who acted and on what, with --user and --item.")

    say = (lambda text: None) if quiet else _print
    with _prepared_in(output / _PREPARED) as folder, _progress_shown(not quiet):
        log = read_to_prepare(events, folder, columns)
        is_large = log.report.kept > sample and can_sample(given)
        write_prepared(folder, log, items_only=is_large)
        say(log.report.text())
        choices = choose(log.events, in_order=log.recipe.in_order, given=given.given)
        whole = WholeLog.of(log.events, sample=sample, seed=given["seed"]) if is_large else None
        del events, log
        choices |= on_a_sample(whole, sample) if whole else {}
        say(choices_text(choices))
        chosen = {key: value for choice in choices.values() for key, value in choice.settings.items()}
        config = Config(given.model_class, _DATASET, [{"refit": True, **chosen}, given.given], quiet=True)
        facts = {"choices": {subject: choice._asdict() for subject, choice in choices.items()}}
        if whole:
            result = run_large(config, whole, pace, facts, finish)
        else:
            result = run(
                config, measure=lambda *_: facts, per_user=False, test_users=SAMPLED_USERS, finish=finish
            ).result
    # The run's log refers to itself, and would stay in memory beside the folder's.
    del whole
    gc.collect()
    say(scores_text(result))
    fitted = Recommender(output / MODEL)
    if not quiet:
        say(examples_text(fitted._service))
    say(f"Written to {output / MODEL}")
    return fitted


def _model_folder(events: TableLike) -> Path | None:
    if not isinstance(events, str | Path):
        return None
    places = (Path(events).expanduser(), Path(events, MODEL).expanduser())
    return next((place for place in places if (place / MANIFEST).is_file()), None)


def _output(output: str | Path | None, source: Path | None) -> Path:
    if output:
        return Path(output).expanduser()
    if source and source.resolve().name == MODEL:
        return source.resolve().parent
    raise SettingsError("Name the folder to write with --output.")


def _checked_config(model: str | type | None, config_files: Any, options: dict[str, Any]) -> Config:
    """Refuses a bad setting or a taken folder before the table is read."""
    config = Config(model or "VQRank", _DATASET, config_files, options)
    if not getattr(config.model_class, "family", None):
        raise SettingsError(f"{config['model']} gets no model folder, so fit cannot use it. Leave --model out.")
    require_shareable(config)
    check_output(config)
    return config


def _example(columns: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    folder = recbole_folder() / "dataset_example" / _EXAMPLE
    events = {"user": "user_id", "item": "item_id", "time": "timestamp"}
    items = {"items": folder / f"{_EXAMPLE}.item", "text": ["movie_title", "class"]}
    return folder / f"{_EXAMPLE}.inter", events | items | columns


def _again(
    source: Path, columns: dict[str, Any], *, in_place: bool
) -> tuple[TableLike, dict[str, Any], Callable[[ModelFolder], ModelFolder] | None]:
    """A folder's own events and their columns, and how the new model takes over its retired items and erasures."""
    if columns:
        raise SettingsError(f"{source} is a model folder, which knows its columns. Leave --{min(columns)} out.")
    tables = own_tables(source)
    finish = None if in_place else lambda content: with_changes_of(content, read_folder(source))
    return tables.events, {**tables.options, "items": tables.items}, finish


@contextmanager
def _prepared_in(scratch: Path) -> Iterator[Path]:
    """The data set is a copy of the users' events that erasing would miss, so it lasts only as long as the fit."""
    output, folder = scratch.parent, scratch / _DATASET
    last_kept = output if output.exists() else output.parent
    try:
        with claim(scratch):
            try:
                yield folder
            finally:
                for path in dataset_files(folder):
                    path.unlink(missing_ok=True)
                with suppress(OSError):  # Windows keeps a lock that is held, and removes it on release.
                    (scratch / ".lock").unlink()
    finally:
        remove_empty(folder if folder.exists() else scratch, last_kept)


@contextmanager
def _progress_shown(wanted: bool) -> Iterator[None]:
    """For a caller who has not set logging up."""
    logger, console = logging.getLogger("recbole_vq"), logging.StreamHandler()
    if wanted and not logger.hasHandlers():
        logger.addHandler(console)
    try:
        yield
    finally:
        logger.removeHandler(console)


def _print(text: str) -> None:
    """Items' text need not fit the terminal's encoding."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), end="\n\n", flush=True)
