"""Arguments that the commands on a model folder share."""

import argparse
import csv
from pathlib import Path


def folder_parser(command: str, description: str, example: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"recbole-vq {command}",
        description=description,
        epilog=f"Example: recbole-vq {command} runs/shop/model {example}",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, metavar="MODEL", help="a run's model/ folder")
    return parser


def add_switch(parser: argparse.ArgumentParser, flag: str, summary: str, default: bool | None = False) -> None:
    """`--flag`, which also takes True or False, as the settings of `train` do."""
    parser.add_argument(flag, nargs="?", const=True, default=default, type=_truth, metavar="True|False", help=summary)


def add_unknown(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unknown", choices=["raise", "skip"], default="raise", help="an id that the model lacks")


def ids(text: str) -> list[str]:
    """Ids between commas, quoted as in CSV if they hold one, or @FILE for a file with an id on each line."""
    try:
        if text.startswith("@"):
            cells = Path(text[1:]).read_text(encoding="utf-8-sig").split("\n")
        else:
            cells = [cell for row in csv.reader(text.splitlines(), skipinitialspace=True, strict=True) for cell in row]
    except (OSError, UnicodeError, csv.Error) as error:
        raise argparse.ArgumentTypeError(
            f'{error}. Give ID,ID or a UTF-8 @FILE, and put an id with a comma or a leading @ in "double quotes"'
        ) from error
    return [cell.strip() for cell in cells if cell.strip()]


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither True nor False; put MODEL before the options")
    return text.lower() == "true"
