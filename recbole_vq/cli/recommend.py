"""`recbole-vq recommend`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recbole_vq.cli.serving import add_output, add_unknown, folder_parser
from recbole_vq.errors import SettingsError
from recbole_vq.serving.options import OPTIONS, given_options
from recbole_vq.serving.options.option import Option
from recbole_vq.serving.options.values import IDS_FLAG

_OPTIONS_OF_A_BARE_RUN = ("k", "exclude_seen")


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "recommend",
        "Print recommendations as CSV. IDS is ID,ID or @FILE, a file with an id on each line.",
        "--history=85123A,71053",
    )
    add = parser.add_argument
    add("--history", **IDS_FLAG, help="items, oldest first, alone or on top of --user; none gives what sells now")
    whom = parser.add_mutually_exclusive_group().add_argument
    whom("--user", **IDS_FLAG, help="users that the model knows")
    whom("--all_users", action="store_true", help="every such user")
    whom("--similar_to", **IDS_FLAG, help="items to find the like of")
    for option in OPTIONS:
        add(f"--{option.name}", **option.takes.flag, default=option.default, help=_flag_help(option))
    add_unknown(parser)
    add_output(parser)
    add("--scheduler", metavar="ADDRESS", help="make the lists on a Dask cluster, as in tcp://HOST:8786")
    add("--model", metavar="MODULE:CLASS", help="your own class, if MODEL is a run of it that has no model/ folder")
    add("--data_path", metavar="DIR", help="where such a run's data set is now")
    given = parser.parse_args(argv)
    subjects = (given.history, given.user, given.similar_to, given.cart, given.query)
    if all(subject is None for subject in subjects) and not given.all_users:
        parser.error("one of the arguments --history --user --all_users --similar_to --cart --query is required")

    from recbole_vq.serving.output import print_tables

    folder = given.folder.expanduser()
    is_bare_run = (folder / "settings.yaml").is_file() and not (folder / "model").exists()
    lists = _from_run(folder, given) if is_bare_run else _from_model(folder, given)
    print_tables(lists, given.output)


def _flag_help(option: Option) -> str:
    """In the style of argparse, which also takes % for the start of a placeholder."""
    text = f"{option.help} {option.flag_help}".strip().removesuffix(".")
    return text[0].lower() + text[1:].replace("%", "%%")


def _options(given: argparse.Namespace) -> dict[str, Any]:
    return given_options({option.name: getattr(given, option.name) for option in OPTIONS})


def _from_model(folder: Path, given: argparse.Namespace) -> Iterator[Any]:
    from recbole_vq.serving.list_tables import list_tables
    from recbole_vq.serving.served_folder import ServedFolder

    if given.model or given.data_path:
        raise SettingsError(f"{folder} needs neither --model nor --data_path. Leave them out.")
    return list_tables(
        ServedFolder(folder).served,
        _options(given),
        given.unknown,
        users=given.user,
        history=given.history,
        similar_to=given.similar_to,
        all_users=given.all_users,
        scheduler=given.scheduler,
    )


def _from_run(folder: Path, given: argparse.Namespace) -> Iterator[Any]:
    """A model that has no model folder, such as one of RecBole's, is rebuilt from its run and its data set."""
    options = _options(given)
    refused = [name for name in ("similar_to", "scheduler") if getattr(given, name) is not None]
    refused += [name for name in options if name not in _OPTIONS_OF_A_BARE_RUN]
    if isinstance(given.exclude_seen, list):
        refused.append("exclude_seen with kinds")
    if given.unknown != "raise":
        refused.append("unknown")
    if refused:
        raise SettingsError(f"--{refused[0]} needs a model folder, and the run in {folder} has none. Leave it out.")
    from recbole_vq.jobs.runs.saved_run import recommend_from_run

    if given.data_path is not None:
        options["data_path"] = given.data_path
    table = recommend_from_run(folder, users=given.user, history=given.history, model=given.model, **options)
    return iter([{name: column.to_numpy() for name, column in table.items()}])
