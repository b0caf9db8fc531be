"""`recbole-vq codes`."""

import argparse
import sys


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="recbole-vq codes",
        description="Report on item codes: the use of each position, the items that collide, and how well shared "
        "codes follow text, attributes and behaviour.",
        epilog="Example: recbole-vq codes runs/shop/model --output=codes.json",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="MODEL", help="a run's model/ folder, or a file of codes: LETTER's index.json or a .npy")
    add(
        "--output",
        metavar="FILE.json",
        help="write the codes, and beside them the codebooks, the collisions and a picture; FILE.png for that alone",
    )
    add("--item_codes", metavar="FILE", help="with a model folder: report on these codes, in place of its own")
    add("--dataset", metavar="NAME", help="with a file: the data set whose items these are")
    add("--data_path", metavar="DIR", help="the folder that holds NAME/NAME.inter (default: dataset)")
    given = parser.parse_args(argv)

    from recbole_vq.studies.inspecting import inspect_codes

    text = inspect_codes(**vars(given)).text()
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))
