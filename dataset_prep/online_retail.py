"""UCI Online Retail as in the VQ-Rec paper: an invoice is a user, and the 5-core is kept."""

from pathlib import Path

import pandas as pd
from converting import Tables, parser_for, run

from recbole_vq.tables.datasets import in_core

COLUMNS = {"InvoiceNo": "user_id", "StockCode": "item_id", "InvoiceDate": "timestamp", "Description": "description"}


def convert(transactions: Path, seed: int) -> Tables:
    rows = pd.read_csv(transactions, dtype=str, keep_default_na=False).rename(columns=COLUMNS)
    rows = rows[rows["description"].str.strip() != ""]
    rows = rows.drop_duplicates(["user_id", "item_id", "Quantity", "timestamp"])  # This gives the paper's counts.
    rows["timestamp"] = (pd.to_datetime(rows["timestamp"]) - pd.Timestamp(0)).dt.total_seconds()
    events = rows[in_core(rows, per_user=5, per_item=5)]
    # An invoice's rows share a time. The authors' order among them is arbitrary, and file order is an easier task.
    events = events.sample(frac=1, random_state=seed).sort_values(["user_id", "timestamp"], kind="stable")
    return events, rows.groupby("item_id")[["description"]].agg(lambda texts: texts.mode().iloc[0])


if __name__ == "__main__":
    parser = parser_for(__doc__, transactions="the Online Retail sheet saved as CSV")
    parser.add_argument("--seed", type=int, default=2020, help="for the order within an invoice (default: 2020)")
    run(convert, parser)
