"""`recbole-vq remove-users`."""

from recbole_vq.cli.serving import add_unknown, folder_parser, ids
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "remove-users",
        "Erase users' ids, events and codes from every file of a model folder. This cannot be undone.",
        "17850,13047",
    )
    parser.add_argument("users", type=ids, nargs="+", metavar="IDS", help="ID,ID or @FILE, with an id on each line")
    add_unknown(parser)
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.service import Service

    use_store(given.folder, given.store)
    Service(given.folder).remove_users([user for group in given.users for user in group], unknown=given.unknown)
