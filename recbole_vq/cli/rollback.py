"""`recbole-vq rollback`."""

from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "rollback",
        "Put another version in service, with the export that it was trained on. Live events, updates, "
        "edits, retirements, removals and erasures stay. A running server follows.",
        "--to=3",
    )
    parser.add_argument("--to", type=int, metavar="N", help="its number (default: the one before that in service)")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.live_folder import LiveFolder
    from recbole_vq.serving.changes.publishing import roll_back

    use_store(given.folder, given.store)
    roll_back(LiveFolder(given.folder), given.to, follow=False)
