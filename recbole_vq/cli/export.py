"""`recbole-vq export`."""

from pathlib import Path

import recbole_vq
from recbole_vq.cli.serving import add_switch, folder_parser


def main(argv: list[str]) -> None:
    parser = folder_parser("export", "Write ids with packed codes or vectors, and a faiss index.", "--output=export")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder")
    add_switch(parser, "--vectors", "write float vectors instead of packed codes")
    given = parser.parse_args(argv)
    output = given.output.expanduser()
    recbole_vq.load(given.folder).export(output, vectors=given.vectors)
    print(f"Written to {output}: {', '.join(sorted(path.name for path in output.iterdir()))}")
