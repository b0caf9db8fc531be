"""`recbole-vq impact`."""

import logging
import sys
from pathlib import Path

from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store, use_store
from recbole_vq.errors import SettingsError
from recbole_vq.files import write_json, write_text

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "impact",
        "Report the clicks, purchases and value that followed the lists of each placement, and which group is ahead.",
        "--output=impact.html",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="write a .html page with plots, or a .json file")
    add_store(parser)
    given = parser.parse_args(argv)
    suffix = given.output.suffix.lower() if given.output else None
    if suffix not in (None, ".html", ".json"):
        raise SettingsError(f"--output cannot be {given.output}. Name a .html or a .json file.")

    from recbole_vq.serving.impact.page import page, text
    from recbole_vq.serving.impact.report import read_report

    use_store(given.folder, given.store)
    report = read_report(given.folder)
    if suffix == ".html":
        write_text(given.output, page(report))
    elif suffix == ".json":
        write_json(given.output, report.model_dump())
    encoding = sys.stdout.encoding or "utf-8"
    print(text(report).encode(encoding, "replace").decode(encoding))
    if suffix:
        logger.info(f"Written to {given.output}.")
