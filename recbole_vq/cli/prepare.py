"""`recbole-vq prepare`: turn a table of events into a RecBole data set."""

import argparse
from collections.abc import Callable

from recbole_vq.cli.parsing import DiscreetParser
from recbole_vq.corpus.readers.recipe import CHOICES

EVENTS_HELP = "CSV, TSV, Excel, JSON or Parquet, compressed or not; - for standard input; with --sql, a database's URL"


def main(argv: list[str]) -> None:
    parser = DiscreetParser(
        prog="recbole-vq prepare",
        description="Turn a table of events into a data set, and report what became of every row.",
        epilog="Example: recbole-vq prepare orders.csv --user=CustomerID --item=StockCode --time=InvoiceDate "
        "--text=Description --at_least=Quantity:1 --output=dataset/shop",
        allow_abbrev=False,
    )
    parser.add_argument("events", metavar="EVENTS", help=EVENTS_HELP)
    parser.add_argument("--output", required=True, metavar="DIR/NAME", help="the data set folder to write")
    add_options(parser)
    arguments = parser.parse_args(argv)

    from recbole_vq.corpus.readers.preparing import prepare

    print(prepare(**vars(arguments)).text())


def add_queries(parser: argparse.ArgumentParser) -> None:
    title = "databases, where EVENTS is a URL such as sqlite:///shop.db or postgresql://user@host/shop"
    add = parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument
    add("--sql", metavar="QUERY", help="the SELECT that gives the events")
    add("--items_sql", metavar="QUERY", help="the SELECT that gives the items, from that database or from --items=URL")


def add_options(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """The keyword options of `recbole_vq.prepare` but `output`. One that is not passed leaves no attribute."""

    def group(title: str) -> Callable[..., object]:
        return parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument

    add_queries(parser)
    add = group("events")
    add("--user", required=required, metavar="COL", help="who acted")
    add("--item", required=required, metavar="COL", help="on what")
    add("--time", metavar="COL", help="when: a date or a number")
    add("--basket", metavar="COL", help="what events share if they happened together, such as an order number")
    add("--kind", metavar="COL", help="what was done, such as view or buy")
    add("--weights", metavar="KIND:N,KIND:N", help="each kind's weight; below 0 is a dislike, and 0 drops the row")
    add("--weight", metavar="COL", help="instead of --weights, each row's own")
    add("--rating", metavar="COL", help="the users' own ratings, or auto or none (default: auto in fit, else none)")
    add("--liked_from", metavar="N", help="the lowest rating that is no dislike (default: 3 of 5, 6 of 10)")
    add("--guests", metavar="ID,ID", help="user ids that stand for all guests, or none (default: they are found)")
    add("--in_order", action="store_true", help="with no --time: each user's rows are oldest first")

    add = group("items")
    add("--text", metavar="COL,COL", help="the items' text, in --items or in EVENTS")
    add("--attributes", metavar="COL,COL", help="what lists can be filtered by, in --items or in EVENTS")
    add(
        "--attribute_types",
        metavar="COL:TYPE,...",
        help="text, number, date, boolean or list (default: as the values show)",
    )
    add("--items", metavar="FILE", help="a table with a row per item")
    add("--items_id", metavar="COL", help="its id column (default: named like --item, or item_id, sku, id, ...)")

    add = group("filters, applied in this order, but --duplicates=last first")
    add("--at_least", action="append", metavar="COL:N", help="keep rows where COL >= N; repeatable")
    add("--at_most", action="append", metavar="COL:N", help="keep rows where COL <= N; repeatable")
    add(
        "--duplicates",
        choices=CHOICES["duplicates"],
        help="of a user's rows for one item, keep all (default), one per time, the earliest or the latest",
    )
    add("--k_core", metavar="K", help="drop users and items until each has at least K rows")

    add = group("layout and spelling, where the file does not settle them")
    add("--columns", metavar="NAME,NAME", help="the names of all columns, for a file with no header")
    add("--items_columns", metavar="NAME,NAME", help="the same for --items")
    add("--sheet", metavar="NAME", help="the workbook's sheet that holds the events")
    add("--format", metavar="SUFFIX", help="such as jsonl or csv.gz, for a pipe or a name that shows none")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8 or UTF-16)")
    add("--separator", metavar="TEXT", help="between cells (default: tab, comma, semicolon, | or ::)")
    add("--decimal", choices=CHOICES["decimal"], metavar="MARK", help="the decimal mark: . or ,")
    add("--date_order", choices=CHOICES["date_order"], help="how to read 01/02/03")
    add("--time_format", metavar="FORMAT", help="a strptime format, such as '%%d.%%m.%%Y %%Hh%%M'")
    add("--time_unit", choices=CHOICES["time_unit"], help="of times that are numbers; sheet: a spreadsheet's days")
