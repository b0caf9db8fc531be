"""What a version that is kept aside means for the run's files, and for the caller."""

import json
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

from recbole_vq.errors import GateError
from recbole_vq.files import write_json
from recbole_vq.jobs.runs.files import MODEL, RESULT, remove_empty, remove_run
from recbole_vq.jobs.runs.folder import RunFolder

KEPT_ASIDE = "kept-aside"
"""Within the output folder: the files of the latest run, if the gate stopped it."""


def is_kept_aside(facts: dict[str, Any]) -> bool:
    """From a run's result, or as much of it as there is so far."""
    finding = facts.get("gate")
    return bool(finding and finding["kept_aside"])


def finish_run(folder: RunFolder, result: dict[str, Any]) -> None:
    """A run that was stopped leaves the earlier run's files in place, and adds only the finding to its result.json."""
    if result["gate"]:
        result["gate"] = {"version": result["version"], **result["gate"]}
    aside = folder.path / KEPT_ASIDE
    # A run that was resumed in place has no earlier one beside it.
    if not is_kept_aside(result) or folder.work == folder.path:
        folder.finish(result)
        remove_run(aside)
        remove_empty(aside, folder.path)
        return
    RunFolder(aside, folder.work).finish(result)
    # A model folder may have been copied here without its run.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        earlier = json.loads((folder.path / RESULT).read_bytes())
        write_json(folder.path / RESULT, earlier | {"gate": result["gate"]})


def raise_if_kept_aside(output: Path, result: dict[str, Any]) -> None:
    if not is_kept_aside(result):
        return
    finding = result["gate"]
    version = finding["version"]
    lines = [
        f"The gate kept version {version} aside, and version {finding['against']} stays in service.",
        *(f"  {fault}" for fault in finding["faults"]),
        "Mend the cause and fit again. If all is as you meant it, pass --force, or put this version in service with:",
        f"  recbole-vq rollback {quote(str(output / MODEL))} --to={version}",
    ]
    raise GateError("\n".join(lines), finding)
