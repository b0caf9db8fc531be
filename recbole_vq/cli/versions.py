"""`recbole-vq versions`."""

import json
from typing import Any

from recbole_vq.cli.serving import add_switch, folder_parser
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser("versions", "List the versions that a model folder keeps. * marks the one in service.", "")
    add_switch(parser, "--json", "print them as JSON, with every score")
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.publishing import list_versions

    use_store(given.folder, given.store)
    versions = list_versions(given.folder)
    print(json.dumps(versions, indent=2) if given.json else _table(versions))


def _mark(version: dict[str, Any]) -> str:
    if version["in_service"]:
        return " *"
    return " aside" if version["aside"] else ""


def _table(versions: list[dict[str, Any]]) -> str:
    tested = [*dict.fromkeys(name for version in versions for name in version["test"])]
    metrics = [name for name in tested if name.startswith(("recall", "ndcg"))] or tested
    rows = [["version", "created", "model", "events", "export", *metrics]]
    for version in versions:
        rows.append(
            [
                f"{version['version']}{_mark(version)}",
                version["created"] or "-",
                version["model"],
                f"{version['events']:,}",
                "current" if version["same_export"] else "other",
                *(f"{version['test'][name]:.4f}" if name in version["test"] else "-" for name in metrics),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
