"""`recbole-vq info`."""

import json

from recbole_vq.cli.serving import folder_parser


def main(argv: list[str]) -> None:
    given = folder_parser("info", "Check every file of a model folder, and describe it as JSON.", "").parse_args(argv)

    from recbole_vq.serving.service import Service

    service = Service(given.folder)
    service.source.check_files()
    print(json.dumps(service.info(), indent=2))
