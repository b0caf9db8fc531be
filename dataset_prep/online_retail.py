"""UCI Online Retail as in the VQ-Rec paper: an invoice is a user, and the 5-core is kept."""

from pathlib import Path

from converting import Tables, parser_for, run

from recbole_vq.corpus.readers.datasets import in_core
from recbole_vq.corpus.readers.formats import open_table
from recbole_vq.corpus.readers.recipe import CHOICES
from recbole_vq.corpus.readers.text import UNICODE
from recbole_vq.corpus.readers.times import parse_times
from recbole_vq.errors import DataError

COLUMNS = {
    "InvoiceNo": "user_id",
    "StockCode": "item_id",
    "InvoiceDate": "timestamp",
    "Description": "description",
    "Quantity": "quantity",
}


def convert(transactions: Path, seed: int, encoding: str, date_order: str | None) -> Tables:
    table = open_table(transactions, expected=COLUMNS, encoding=encoding)
    if lacking := [name for name in COLUMNS if not table.present([name])]:
        raise DataError(f"{table.name} has no column {lacking[0]!r}. Pass the Online Retail sheet, with its header.")
    fields = {table.present([name])[0]: field for name, field in COLUMNS.items()}
    rows = table.read(fields)
    dates = rows[table.present(["InvoiceDate"])[0]]
    rows = rows.rename(columns=fields).assign(timestamp=parse_times(dates, table, date_order=date_order)).dropna()
    rows = rows[(rows[["user_id", "item_id", "description"]] != "").all(axis="columns")]
    rows = rows.drop_duplicates(["user_id", "item_id", "quantity", "timestamp"])  # This gives the paper's counts.
    events = rows[in_core(rows, per_user=5, per_item=5)]
    # An invoice's rows share a time. The authors' order among them is arbitrary, and file order is an easier task.
    events = events.sample(frac=1, random_state=seed).sort_values(["user_id", "timestamp"], kind="stable")
    return events, rows.groupby("item_id")[["description"]].agg(lambda texts: texts.mode().iloc[0])


if __name__ == "__main__":
    parser = parser_for(__doc__, transactions="the Online Retail workbook, or its sheet saved as CSV")
    parser.add_argument("--seed", type=int, default=2020, help="for the order within an invoice (default: 2020)")
    parser.add_argument("--encoding", default=UNICODE, metavar="NAME", help="cp1252 for Excel's plain CSV")
    parser.add_argument("--date_order", choices=CHOICES["date_order"], help="for a part in which no date shows it")
    run(convert, parser)
