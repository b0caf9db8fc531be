"""`recbole-vq recommend`."""

import io
import sys
from pathlib import Path
from typing import Any

import recbole_vq
from recbole_vq.cli.serving import add_switch, add_unknown, folder_parser, ids


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "recommend",
        "Print recommendations as CSV. IDS is ID,ID or @FILE, a file with an id on each line.",
        "--history=85123A,71053",
    )
    many: dict[str, Any] = {"type": ids, "action": "extend", "metavar": "IDS"}
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--history", **many, help="items, oldest first; none gives the most popular")
    add("--user", **many, help="users that the model was trained on")
    add("--all_users", action="store_true", help="every such user")
    add("--similar_to", **many, help="items to find the like of")
    parser.add_argument("--k", type=int, default=10, help="items in each list (default: 10)")
    add_switch(parser, "--exclude_seen", "hide earlier items (default: True, unless the run had recommend_seen)", None)
    parser.add_argument("--allow", **many, help="list only these items")
    parser.add_argument("--deny", **many, help="never list these items")
    add_unknown(parser)
    parser.add_argument("--output", type=Path, metavar="FILE", help="write a .csv, .csv.gz or .parquet file instead")
    given = parser.parse_args(argv)

    from recbole_vq.serving.output import write_csv, write_tables

    model = recbole_vq.load(given.folder)
    options = {name: getattr(given, name) for name in ("k", "exclude_seen", "allow", "deny", "unknown")}
    if given.all_users:
        tables = model.recommend_all(**options)
    else:
        tables = iter(
            [model.recommend(history=given.history, users=given.user, similar_to=given.similar_to, **options)]
        )
    if given.output:
        write_tables(tables, given.output)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Items' text need not fit the locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8")
    write_csv(tables, sys.stdout)
    sys.stdout.flush()
