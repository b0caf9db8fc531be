"""`recbole-vq audience`."""

from recbole_vq.cli.serving import add_output, add_unknown, folder_parser
from recbole_vq.serving.options.values import IDS_FLAG, SWITCH_FLAG


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "audience",
        "Print the users who are most likely to want an item, as CSV. IDS is ID,ID or @FILE.",
        "--item=85123A --k=100",
    )
    add = parser.add_argument
    add("--item", **IDS_FLAG, required=True, help="items, each of which gets an audience; a new one goes by its text")
    add("--k", type=int, help="the most users for each: by default 100")
    add("--exclude_seen", **SWITCH_FLAG, help="leave out those who have had it; by default as for lists")
    add_unknown(parser)
    add_output(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.audiences import USUAL_SIZE, audience_tables
    from recbole_vq.serving.ids import Finder
    from recbole_vq.serving.output import print_tables
    from recbole_vq.serving.served_folder import ServedFolder

    served = ServedFolder(given.folder.expanduser()).served
    k = USUAL_SIZE if given.k is None else given.k
    print_tables(audience_tables(served, given.item, k, given.exclude_seen, Finder(given.unknown)), given.output)
