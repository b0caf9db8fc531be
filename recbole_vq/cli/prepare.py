"""`recbole-vq prepare`: turn a table of events into a RecBole data set."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recbole_vq.tables.preparing import Report


def main(argv: list[str]) -> None:
    arguments = _parser().parse_args(argv)

    from recbole_vq.tables.preparing import Recipe, prepare

    _print(prepare(Recipe(**vars(arguments))))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="recbole-vq prepare",
        description="Turn a table of events into a data set, and report what became of every row.",
        epilog="Example: recbole-vq prepare orders.csv --user=CustomerID --item=StockCode --time=InvoiceDate "
        "--text=Description --at_least=Quantity:1 --output=dataset/shop",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("events", type=Path, metavar="EVENTS", help="CSV, TSV, JSON Lines or Parquet, gzipped or not")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR/NAME", help="the data set folder to write")

    add = parser.add_argument_group("columns").add_argument
    add("--user", required=True, metavar="COL", help="who acted")
    add("--item", required=True, metavar="COL", help="on what")
    add("--time", metavar="COL", help="when: a date or a number")
    add("--text", type=_names, metavar="COL,COL", help="the items' text, in --items if given and else in EVENTS")
    add("--items", type=Path, metavar="FILE", help="a table with a row per item")
    add("--items_id", metavar="COL", help="its id column (default: named like --item, or item_id, sku, id, ...)")

    add = parser.add_argument_group("filters, applied in this order").add_argument
    add("--at_least", type=_bound, action="append", metavar="COL:N", help="keep rows where COL >= N; repeatable")
    add("--at_most", type=_bound, action="append", metavar="COL:N", help="keep rows where COL <= N; repeatable")
    add(
        "--duplicates",
        choices=["keep", "same_time", "first", "last"],
        help="of a user's rows for one item, keep all (default), one per time, the earliest or the latest",
    )
    add("--k_core", type=_count, metavar="K", help="drop users and items until each has at least K rows")

    add = parser.add_argument_group("spelling, where the file does not settle it").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--separator", type=_separator, metavar="CHAR", help="between cells (default: tab, comma, semicolon or |)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark of the filters' columns: . or ,")
    add("--date_order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/03")
    add("--time_format", metavar="FORMAT", help="a strptime format, such as '%%d.%%m.%%Y %%Hh%%M'")
    return parser


def _names(text: str) -> list[str]:
    if names := [name.strip() for name in text.split(",") if name.strip()]:
        return names
    raise argparse.ArgumentTypeError("name at least one column")


def _bound(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition(":")
    try:
        if name and math.isfinite(float(number)):
            return name, float(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a column and a number, such as Quantity:1")


def _count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")


def _separator(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) == 1 and text not in '"\r\n':
        return text
    raise argparse.ArgumentTypeError(f"{text!r} cannot separate cells: give one character, or tab")


def _print(report: "Report") -> None:
    counts = {
        "rows read": report.read,
        **{f"dropped, {reason}": count for reason, count in report.dropped.items()},
        "rows kept": report.kept,
        "users": report.users,
        "items": report.items,
        "items without text": report.items_without_text,
    }
    shares = {"repeats of a user's item": report.repeat_share, "rows tied in time": report.tied_share}
    lines = {label: f"{count:,}" for label, count in counts.items() if count is not None}
    lines |= {label: f"{share:.1%}" for label, share in shares.items() if share is not None}
    width = max(map(len, lines))
    for label, value in lines.items():
        print(f"{label:<{width}}  {value:>11}")
