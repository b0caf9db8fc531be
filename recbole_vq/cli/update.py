"""`recbole-vq update`."""

import argparse

import recbole_vq
from recbole_vq.cli.prepare import add_queries
from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store, use_store

_COLUMNS = ("user", "item", "time", "basket", "kind", "weight", "items_id", "text")
_SPELLING = ("encoding", "separator", "decimal", "date_order", "time_format", "time_unit", "columns", "sheet", "format")


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "update",
        "Add events, users and items, in the columns that the model's data was prepared from. Rows that the folder "
        "already has are passed over, so a file can be sent twice.",
        "today.csv",
    )
    add = parser.add_argument
    add("events", nargs="?", metavar="EVENTS", help="a table in any format that prepare reads, or - for standard input")
    add("--items", metavar="FILE", help="a table with the text or attributes of new or changed items")
    add("--epochs", type=int, default=0, metavar="N", help="then train for N more passes over all the folder's events")
    add_queries(parser)
    add_store(parser)
    others = parser.add_argument_group("in place of what the folder remembers, as for prepare")
    for name in (*_COLUMNS, *_SPELLING):
        others.add_argument(f"--{name}", default=argparse.SUPPRESS, metavar="COL" if name in _COLUMNS else "VALUE")
    given = vars(parser.parse_intermixed_args(argv))
    use_store(given["folder"], given.pop("store"))
    recbole_vq.load(given.pop("folder")).update(**given)
