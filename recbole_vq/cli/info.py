"""`recbole-vq info`."""

import json

from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser("info", "Check every file of a model folder, and describe it as JSON.", "")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.service import Service

    use_store(given.folder, given.store)
    service = Service(given.folder)
    service.source.check_files()
    print(json.dumps(service.info(), indent=2))
