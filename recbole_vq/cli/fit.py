"""`recbole-vq fit`."""

import recbole_vq
from recbole_vq.cli.arguments import file_list, parse_settings
from recbole_vq.cli.parsing import DiscreetParser
from recbole_vq.cli.prepare import EVENTS_HELP, add_options
from recbole_vq.cli.serving import add_switch
from recbole_vq.cli.store import add_store


def main(argv: list[str]) -> None:
    parser = DiscreetParser(
        prog="recbole-vq fit",
        description="Go from a table of events to a model that is ready to serve. Any setting of train can follow.",
        epilog="Example: recbole-vq fit orders.csv --user=CustomerID --item=StockCode --time=InvoiceDate "
        "--text=Description --output=shop",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("events", metavar="EVENTS", help=f"{EVENTS_HELP}. Or a model folder, for its own events; or ml-100k")
    add("--output", metavar="DIR", help="where to write model/ and result.json")
    add("--model", help="any model that can be served (default: VQRank, or a model folder's own)")
    add("--minutes", metavar="M", help="a deadline for the whole command")
    add("--sample", metavar="N", type=int, help="in a log of more events, train on this many (default: 2000000)")
    add("--overwrite", nargs="?", const="True", metavar="BOOL", help="replace the run in --output once this is whole")
    add_switch(parser, "--force", "put the new version in service even if it fails the gate (else: exit status 3)")
    add("--config_files", metavar="FILES", type=file_list, default=[], help="YAML files of settings")
    add("--quiet", action="store_true", help="print no account of the choices, scores and lists")
    add_store(parser)
    add_options(parser, required=False)
    settings = parse_settings(parser, argv)
    recbole_vq.fit(**settings)
