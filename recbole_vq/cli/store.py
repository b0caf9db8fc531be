"""`--store`, which `serve` and the commands that change a model share."""

import argparse
from pathlib import Path


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store", metavar="URL", help="postgresql://USER@HOST/DATABASE, which machines share; the folder remembers it"
    )


def use_store(folder: Path, url: str | None) -> None:
    if url is not None:
        from recbole_vq.serving.changes.joining import follow_store

        follow_store(folder, url)
