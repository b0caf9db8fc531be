"""Where a study is kept: in a journal in the output folder, or in a database that several machines share."""

import hashlib
import json
import logging
import os
import random
import time
import warnings
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.config import Config

logger = logging.getLogger(__name__)

JOURNAL = "study.log"
_HEARTBEAT_SECONDS, _SILENT_SECONDS = 15, 120
_ATTEMPTS = 4


def counted(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that ran to an outcome, unlike one that was interrupted."""
    return [trial for trial in study.trials if _has_outcome(trial)]


def _has_outcome(trial: FrozenTrial) -> bool:
    outcome = trial.user_attrs.get("outcome", "")
    if trial.state == TrialState.FAIL:
        # A process may have died between noting another outcome and handing over its score.
        return outcome.startswith("failed")
    return trial.state.is_finished() and bool(outcome)


def local_study(config: Config, identity: list[Any], folder: Path) -> optuna.Study:
    """The latest study of this identity in the folder, which the caller has locked.

    To overwrite is to begin another study in the same journal, so that no trial is ever lost.
    """
    journal = folder / JOURNAL
    if journal.exists() and not _is_journal(journal):
        raise SettingsError(f"{journal} is not a study. Move it away, or choose another --output.")
    if journal.exists():
        _recover(journal, overwrite=config["overwrite"])
    # A kill can leave Optuna's own lock behind.
    (folder / f"{JOURNAL}.lock").unlink(missing_ok=True)
    storage = JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))
    names = optuna.get_all_study_names(storage)
    begun = [study for name in names if counted(study := _study(config, storage, name))]
    same = [study for study in begun if study.user_attrs.get("identity") == identity]
    if config["overwrite"] or not begun:
        study = _study(config, storage, f"tune-{len(names) + 1}" if names else "tune")
        study.set_user_attr("identity", identity)
        return study
    if not same:
        raise SettingsError(
            f"The study in {folder} has other settings, data or search space. "
            "Pass --overwrite=True to replace it, or another --output."
        )
    for trial in same[-1].get_trials(states=[TrialState.RUNNING]):
        same[-1].tell(trial.number, state=TrialState.FAIL)
    return same[-1]


def shared_study(config: Config, identity: list[Any], url: str) -> optuna.Study:
    """Its name holds a digest of the identity, so only processes with the same data, settings and space meet."""
    if config["overwrite"]:
        raise SettingsError(
            "A shared study is never overwritten, since others may be using it. "
            "Leave out --overwrite, and give another --storage or --seed to start afresh."
        )
    address = _address(url)
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
    study = _study(config, _database(address), f"{config['model']}-{config['dataset']}-{digest}")
    # An address prints without its password.
    logger.info("Study %s in %s has %d trials", study.study_name, address.set(query={}), len(counted(study)))
    return study


def _study(config: Config, storage: Any, name: str) -> optuna.Study:
    return optuna.create_study(
        storage=storage,
        study_name=name,
        direction="maximize" if config["valid_metric_bigger"] else "minimize",
        # A model that is slow to start has a long patience, so none is judged sooner than that.
        pruner=optuna.pruners.MedianPruner(3, n_warmup_steps=config["stopping_step"] * config["eval_step"]),
        load_if_exists=True,
    )


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'{"op_code"'.startswith(file.read(10))


def _recover(journal: Path, *, overwrite: bool) -> None:
    """Cut off a record whose writing was interrupted. Optuna would append the next to it, and then read neither."""
    whole, newline, torn = journal.read_bytes().rpartition(b"\n")
    for number, line in enumerate(whole.splitlines(), 1):
        try:
            json.loads(line)
        except ValueError:
            if not overwrite:
                raise SettingsError(
                    f"{journal}, line {number}: is damaged. Pass --overwrite=True to begin again, or another --output."
                ) from None
            journal.replace(journal.with_name(f"{JOURNAL}.damaged"))
            return
    if torn:
        os.truncate(journal, len(whole) + len(newline))


def _address(url: str) -> sqlalchemy.URL:
    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        # Its message may hold a password.
        raise SettingsError(
            "storage must be a database's URL, such as sqlite:///studies.db or postgresql://user@host/database."
        ) from None
    if address.get_backend_name() != "sqlite":
        return address
    if address.database in (None, "", ":memory:"):
        raise SettingsError("A study in memory can be neither shared nor resumed. Name a file: sqlite:///studies.db")
    return address.set(database=str(Path(str(address.database)).expanduser()))


def _database(address: sqlalchemy.URL) -> RDBStorage:
    # SQLite lets one process write at a time, and by default the others give up after five seconds.
    options = {"connect_args": {"timeout": 60}} if address.get_backend_name() == "sqlite" else {}
    url, failure = address.render_as_string(hide_password=False), None
    for _ in range(_ATTEMPTS):
        try:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                return RDBStorage(url, options, heartbeat_interval=_HEARTBEAT_SECONDS, grace_period=_SILENT_SECONDS)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
            missing = error.__cause__ or error
            raise SettingsError(f"There is no driver for {address.drivername} ({missing}). Install one.") from error
        except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError, RuntimeError) as error:
            # Processes that start together on a new database trip over each other's tables.
            failure = getattr(error, "orig", error)
            time.sleep(random.SystemRandom().uniform(0.1, 0.7))
    raise SettingsError(f"Cannot open the storage {address.set(query={})}: {failure}. Check --storage.")
