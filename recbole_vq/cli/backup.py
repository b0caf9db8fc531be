"""`recbole-vq backup`."""

from pathlib import Path

from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "backup",
        "Write one state of a model folder, with all its versions, to one file. A running server goes on meanwhile.",
        "--output=shop.zip",
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="replaced once the new one is whole")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.backups import back_up

    use_store(given.folder, given.store)
    back_up(given.folder, given.output)
