"""The command line. Each command is a module with `main(argv)`, which imports heavy libraries only after parsing."""

import atexit
import difflib
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from recbole_vq.corpus.readers.urls import without_urls
from recbole_vq.errors import GateError, RecboleVQError, SettingsError

COMMANDS = {
    "train": "train a model and report its test metrics (the default)",
    "fit": "go from a table of events to a model that is ready to serve",
    "pretrain": "pre-train one model on several data sets",
    "prepare": "turn a table of events into a data set",
    "recommend": "print recommendations from a model folder",
    "audience": "print the users who are most likely to want an item",
    "serve": "answer requests for lists over HTTP, and take new events",
    "update": "add new events, users and items to a model folder",
    "remove-users": "erase users from a model folder",
    "add-items": "add or update items in a model folder, by their text",
    "remove-items": "retire items from a model folder",
    "remove-events": "take events out of a model folder, for good",
    "backup": "write a model folder to one file, also while it is served",
    "restore": "bring a model folder back from a backup",
    "info": "describe a model folder",
    "versions": "list a model folder's versions, with their scores",
    "rollback": "put an earlier version in service again",
    "impact": "report what the lists that were shown have earned, against a control group",
    "evaluate": "score a model folder on a data set",
    "export": "write a model folder's codes, vectors or faiss index",
    "codes": "report on a table of item codes, and write it as JSON",
    "compare": "run several models under one protocol and write a report",
    "tune": "search a model's settings on validation data",
    "doctor": "describe this machine and install, and say what to fix",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 2 for a user's mistake, 3 for the gate's refusal, 130 for Ctrl-C."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    if argv is None and command == "recommend":
        # Searching the libraries' objects for garbage, as they load and again at exit, is a sixth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    logger, console = logging.getLogger("recbole_vq"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(console)
    try:
        if command not in COMMANDS:
            nearest = difflib.get_close_matches(command, COMMANDS, n=1, cutoff=0)[0]
            raise SettingsError(f"There is no command {command!r}. Did you mean {nearest!r}? See --help.")
        import_module(f"recbole_vq.cli.{command.replace('-', '_')}").main(arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RecboleVQError, OSError) as error:
        print(f"error: {without_urls(str(error), arguments)}", file=sys.stderr)
        return 3 if isinstance(error, GateError) else 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(console)
    return 0
