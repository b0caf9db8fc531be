"""`recbole-vq restore`."""

import argparse
from pathlib import Path

from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="recbole-vq restore",
        description="Put a backup's version and export in service. Where MODEL holds a model, its live events, "
        "updates, edits, retirements, removals and erasures stay. A running server follows.",
        epilog="Example: recbole-vq restore shop.zip --output=runs/shop/model",
        allow_abbrev=False,
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a file that backup wrote")
    parser.add_argument("--output", type=Path, required=True, metavar="MODEL", help="a model folder, or a new one")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.backups import restore

    use_store(given.output, given.store)
    restore(given.file, given.output)
