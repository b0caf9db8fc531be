"""`recbole-vq rollback`."""

from recbole_vq.cli.serving import folder_parser


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "rollback",
        "Put an earlier version in service again, with the export that it was trained on. Live events, updates, "
        "edits, retirements and erasures stay. A running server follows.",
        "--to=3",
    )
    parser.add_argument("--to", type=int, metavar="N", help="its number (default: the one before that in service)")
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.live_folder import LiveFolder
    from recbole_vq.serving.changes.publishing import roll_back

    roll_back(LiveFolder(given.folder), given.to, follow=False)
