"""`recbole-vq recommend`."""

import argparse
import io
import sys
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from recbole_vq.cli.serving import add_switch, add_unknown, folder_parser, ids
from recbole_vq.errors import SettingsError


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "recommend",
        "Print recommendations as CSV. IDS is ID,ID or @FILE, a file with an id on each line.",
        "--history=85123A,71053",
    )
    many: dict[str, Any] = {"type": ids, "action": "extend", "metavar": "IDS"}
    add = parser.add_argument
    add("--history", **many, help="items, oldest first, alone or on top of --user; none gives what sells now")
    whom = parser.add_mutually_exclusive_group().add_argument
    whom("--user", **many, help="users that the model knows")
    whom("--all_users", action="store_true", help="every such user")
    whom("--similar_to", **many, help="items to find the like of")
    add("--k", type=int, help="items in each list (default: 10, or all the candidates)")
    add_switch(parser, "--exclude_seen", "hide earlier items (default: True, unless the run had recommend_seen)", None)
    add("--allow", **many, help="list only these items")
    add("--deny", **many, help="never list these items")
    add("--candidates", **many, help="put these items in order, earlier ones too")
    add("--where", action="append", metavar="NAME:VALUE", help="list only items such as brand:Acme or price:..20")
    add("--at_most_per", action="append", metavar="NAME:N", help="the most items that share a value, as in brand:2")
    add_switch(parser, "--explain", "add a column with the reasons for each item")
    add_unknown(parser)
    parser.add_argument("--output", type=Path, metavar="FILE", help="write a .csv, .csv.gz or .parquet file instead")
    add("--scheduler", metavar="ADDRESS", help="make the lists on a Dask cluster, as in tcp://HOST:8786")
    add("--model", metavar="MODULE:CLASS", help="your own class, if MODEL is a run of it that has no model/ folder")
    add("--data_path", metavar="DIR", help="where such a run's data set is now")
    given = parser.parse_args(argv)
    if given.history is None and given.user is None and given.similar_to is None and not given.all_users:
        parser.error("one of the arguments --history --user --all_users --similar_to is required")

    from recbole_vq.serving.output import write_csv, write_tables

    folder = given.folder.expanduser()
    is_bare_run = (folder / "settings.yaml").is_file() and not (folder / "model").exists()
    lists = _from_run(folder, given) if is_bare_run else _from_model(folder, given)
    if given.output:
        write_tables(lists, given.output)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Items' text need not fit the locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8")
    write_csv(lists, sys.stdout)
    sys.stdout.flush()


def _from_model(folder: Path, given: argparse.Namespace) -> Iterator[Any]:
    from recbole_vq.serving.asking import Options
    from recbole_vq.serving.source import Source
    from recbole_vq.serving.tables import tables

    if given.model or given.data_path:
        raise SettingsError(f"{folder} needs neither --model nor --data_path. Leave them out.")
    options = Options(**{field.name: getattr(given, field.name) for field in fields(Options)})
    asked = {"users": given.user} | {name: getattr(given, name) for name in ("history", "similar_to", "all_users")}
    return tables(Source(folder).served, options, given.unknown, scheduler=given.scheduler, **asked)


def _from_run(folder: Path, given: argparse.Namespace) -> Iterator[Any]:
    """A model that has no model folder, such as one of RecBole's, is rebuilt from its run and its data set."""
    others = ("similar_to", "allow", "deny", "candidates", "where", "at_most_per", "scheduler")
    refused = [name for name in others if getattr(given, name) is not None]
    refused += ["explain"] * given.explain + ["unknown"] * (given.unknown != "raise")
    if refused:
        raise SettingsError(f"--{refused[0]} needs a model folder, and the run in {folder} has none. Leave it out.")
    from recbole_vq.experiment.saved_run import recommend_from_run

    chosen = {name: value for name in ("k", "exclude_seen", "data_path") if (value := getattr(given, name)) is not None}
    table = recommend_from_run(folder, users=given.user, history=given.history, model=given.model, **chosen)
    return iter([{name: column.to_numpy() for name, column in table.items()}])
