"""A category of the Amazon review dumps of 2014, 2018 or 2023, with title, categories and brand as item text."""

import ast
import html
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import Any

import pandas as pd
from converting import Tables, lines, parser_for, run

from recbole_vq.corpus.readers.datasets import in_core
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)

DLPR_MIN_PER_USER = 10
TAG = re.compile(r"</?[a-zA-Z][^<>]*>")


def convert(reviews: Path, metadata: Path, k_core: int | None, above_user_mean: bool) -> Tables:
    events = pd.DataFrame(read_reviews(reviews), columns=["user_id", "item_id", "timestamp", "rating"])
    logger.info(f"{len(events):,} reviews read.")
    events = events.drop_duplicates(["user_id", "item_id", "timestamp"])
    logger.info(f"{len(events):,} are left without copies of one user, item and time.")
    per_user = per_item = k_core or (1 if above_user_mean else 5)
    if above_user_mean:
        events = events[events["rating"] > events.groupby("user_id")["rating"].transform("mean")]
        logger.info(f"{len(events):,} are rated above their user's mean.")
        per_user = max(per_user, DLPR_MIN_PER_USER)
    events = events[in_core(events, per_user=per_user, per_item=per_item)]
    logger.info(f"{len(events):,} are left with at least {per_user} per user and {per_item} per item.")
    return events, read_texts(metadata, set(events["item_id"]))


def records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines(path), 1):
        if not line.strip():
            continue
        try:
            # The 2014 metadata is Python literals, not JSON.
            record = ast.literal_eval(line) if line.startswith("{'") else json.loads(line)
        except (ValueError, SyntaxError):
            record = None
        if not isinstance(record, dict) or not record.keys() & {"asin", "parent_asin"}:
            raise DataError(f"{path}, line {number}: not a review or a product. Pass a dump as it was downloaded.")
        yield number, record


def read_reviews(path: Path) -> Iterator[tuple[str, str, float, float]]:
    for number, review in records(path):
        try:
            if "parent_asin" in review:  # 2023: a product's colours and sizes share a parent, and times are in ms.
                user, item = review["user_id"], review["parent_asin"]
                yield intern(user), intern(item), review["timestamp"] / 1000, review["rating"]
            else:
                yield intern(review["reviewerID"]), intern(review["asin"]), review["unixReviewTime"], review["overall"]
        except KeyError as error:
            raise DataError(
                f"{path}, line {number}: the review has no {error}. Pass the reviews first, then the metadata."
            ) from None


def read_texts(path: Path, items: set[str]) -> pd.DataFrame:
    texts: dict[str, list[str]] = {}
    for number, product in records(path):
        if product.keys() & {"reviewerID", "user_id"}:
            raise DataError(f"{path}, line {number}: this is a review. Pass the category's meta_ file second.")
        if (item := product.get("parent_asin") or product["asin"]) in items:
            categories = product.get("categories") or product.get("category")
            brand = product.get("brand") or product.get("store")
            texts.setdefault(item, [plain(product.get("title")), plain(categories), plain(brand)])
    return pd.DataFrame.from_dict(texts, orient="index", columns=["title", "categories", "brand"])


def plain(value: Any) -> str:
    """A field as text without HTML. Categories are a list, and in 2014 a list of lists."""
    if isinstance(value, list):
        return " ".join(map(plain, value))
    return html.unescape(TAG.sub(" ", str(value or "")))


if __name__ == "__main__":
    parser = parser_for(__doc__, reviews="one review a line, gzipped or not", metadata="the category's meta_ file")
    parser.add_argument(
        "--k_core", type=int, metavar="K", help="least reviews per user and item (default: 5; 1 with --above_user_mean)"
    )
    parser.add_argument(
        "--above_user_mean",
        action="store_true",
        help="the DLPR paper's rule: keep ratings above the user's mean, then users with ten or more",
    )
    run(convert, parser)
