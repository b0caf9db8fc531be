"""`recbole-vq remove-items`."""

from recbole_vq.cli.serving import add_switch, add_unknown, folder_parser, ids
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "remove-items", "Retire items: they still count in a history, but are never recommended.", "85123A,71053"
    )
    parser.add_argument("items", type=ids, nargs="+", metavar="IDS", help="ID,ID or @FILE, with an id on each line")
    add_switch(parser, "--undo", "put retired items on offer again")
    add_unknown(parser)
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.service import Service

    use_store(given.folder, given.store)
    items = [item for group in given.items for item in group]
    Service(given.folder).remove_items(items, undo=given.undo, unknown=given.unknown)
