"""`recbole-vq [train]`."""

import recbole_vq
from recbole_vq.cli import COMMANDS
from recbole_vq.cli.arguments import is_first_process, parse_settings, print_result, settings_parser
from recbole_vq.cli.store import add_store


def main(argv: list[str]) -> None:
    commands = "".join(f"\n  {name:<14}{summary}" for name, summary in COMMANDS.items())
    parser = settings_parser("[train]", "Train a model and report its test metrics.", f"\n\ncommands:{commands}")
    parser.add_argument(
        "--model", help=f"{', '.join(recbole_vq._MODELS)}, one of RecBole's, or your package.module:Class"
    )
    parser.add_argument("--dataset", metavar="NAME", help="default: RecBole's bundled ml-100k")
    parser.add_argument("--minutes", metavar="M", help="a deadline for the whole run; the best weights so far are kept")
    for flag, summary in {
        "pretrained": "a model folder to fine-tune",
        "resume": "True: continue the killed run in --output",
        "refit": "True: train the served model on all interactions",
        "ranker": "True: fit a second stage that reorders the model's candidates",
        "exclude_seen": "True or False: hide a user's earlier items in evaluation",
    }.items():
        parser.add_argument(f"--{flag}", nargs="?", const="True", metavar="VALUE", help=summary)
    add_store(parser)
    if not argv:
        parser.error("name a model, as in --model=VQRec; --help lists the other commands")
    settings = parse_settings(parser, argv)
    run = recbole_vq.train(**settings)
    if is_first_process():
        print_result(run.result)
        print(f"Written to {run.output}")
