"""Arguments that the commands on a model folder share."""

import argparse
import csv
from pathlib import Path

from recbole_vq.errors import DataError
from recbole_vq.tables.ids import read_ids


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
            return read_ids(Path(text[1:]).expanduser())
        rows = csv.reader(text.splitlines(), skipinitialspace=True, strict=True)
        return [cell.strip() for row in rows for cell in row if cell.strip()]
    except DataError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    except (OSError, csv.Error) as error:
        raise argparse.ArgumentTypeError(
            f'{error}. Give ID,ID or @FILE, and put an id with a comma or a leading @ in "double quotes"'
        ) from error


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither True nor False; put MODEL before the options")
    return text.lower() == "true"
