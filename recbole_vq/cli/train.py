"""`recbole-vq [train]`."""

import recbole_vq
from recbole_vq.cli import COMMANDS
from recbole_vq.cli.arguments import parse_settings, print_metrics, settings_parser


def main(argv: list[str]) -> None:
    commands = "".join(f"\n  {name:<14}{summary}" for name, summary in COMMANDS.items())
    parser = settings_parser("[train]", "Train a model and report its test metrics.", f"\n\ncommands:{commands}")
    parser.add_argument("--model", help="VQRec, VQRecPlus, DLPR, DLPRPlus, UniSRec, ZESRec, ITQ, MostPop, or RecBole's")
    parser.add_argument("--dataset", metavar="NAME", help="default: RecBole's bundled ml-100k")
    for flag, summary in {
        "pretrained": "a model folder to fine-tune",
        "resume": "True: continue the killed run in --output",
        "refit": "True: train the served model on all interactions",
        "exclude_seen": "True or False: hide a user's earlier items in evaluation",
    }.items():
        parser.add_argument(f"--{flag}", nargs="?", const="True", metavar="VALUE", help=summary)
    if not argv:
        parser.error("name a model, as in --model=VQRec; --help lists the other commands")
    settings = parse_settings(parser, argv)
    run = recbole_vq.train(**settings)
    print_metrics("valid", run.valid)
    print_metrics("test", run.test)
    print(f"Written to {run.output}")
