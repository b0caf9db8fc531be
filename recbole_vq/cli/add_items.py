"""`recbole-vq add-items`."""

from pathlib import Path

from recbole_vq.cli.arguments import comma_list
from recbole_vq.cli.serving import add_switch, folder_parser
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "add-items",
        "Add items to a model by their text, with no training. An existing id is updated.",
        "new.csv --item=StockCode --text=Description",
    )
    add = parser.add_argument
    add("items", type=Path, metavar="ITEMS", help="CSV, TSV, JSON Lines, Parquet or an atomic .item file")
    add("--item", metavar="COL", help="the column of ids (default: item_id, sku, id, ...)")
    add("--text", type=comma_list, metavar="COL,COL", help="the columns of text (default: those of training)")
    add("--vectors", type=Path, metavar="FILE", help="a .npy matrix with a row per item, to encode instead of text")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: as in training)")
    add_switch(parser, "--replace", "retire all other items, to serve a new catalogue")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.item_files import read_new_items
    from recbole_vq.serving.service import Service

    use_store(given.folder, given.store)
    service = Service(given.folder)
    options = {"items_id": given.item, "text": given.text, "encoding": given.encoding}
    chosen = {name: value for name, value in options.items() if value}
    texts, vectors, attributes = read_new_items(service.source.served.state, given.items, given.vectors, chosen)
    service.add_items(texts, vectors=vectors, replace=given.replace, attributes=attributes)
