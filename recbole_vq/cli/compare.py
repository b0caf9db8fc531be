"""`recbole-vq compare`."""

import sys

from recbole_vq.cli.arguments import parse_settings, settings_parser


def main(argv: list[str]) -> None:
    parser = settings_parser(
        "compare",
        "Run several models under one protocol, and write a report. Run again, it trains only what is missing.",
        "\nFlags win over the comparison file.",
    )
    parser.usage = "%(prog)s [FILE.yaml] [--models=A,B,C] [--dataset=NAME] [--seeds=3] [--output=DIR] [--key=value ...]"
    parser.add_argument("--models", metavar="A,B,C", help="model names, package.module:Class, or labels from the file")
    parser.add_argument("--dataset", "--datasets", metavar="NAME,NAME", help="default: RecBole's bundled ml-100k")
    parser.add_argument("--seeds", metavar="N", help="a count of seeds from 2020 up (default: 1), or a list: [7,8]")
    parser.add_argument("--baseline", metavar="LABEL", help="the model to test the others against (default: the first)")
    parser.add_argument(
        "--exclude_seen", metavar="BOOL", nargs="?", const="True", help="for all models (default: True)"
    )
    parser.add_argument("--show_valid", metavar="BOOL", nargs="?", const="True", help="add a validation column")
    parser.add_argument(
        "--yardsticks", metavar="BOOL", nargs="?", const="True", help="add the counting models (default: True)"
    )
    parser.add_argument("--jobs", metavar="N", help="runs at once, with the cores divided (default: 1)")
    parser.add_argument("--title", help="the report's title")
    # Only the first word can be the file, since any later one may be the value of a setting.
    file = argv[0] if argv and not argv[0].startswith("-") else None
    settings = parse_settings(parser, argv[1:] if file else argv)

    from recbole_vq.studies.comparison.compare import compare

    comparison = compare(file, **settings)
    text = f"{comparison.text}\n\nWritten to {comparison.output / 'report.html'}"
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))
    if comparison.failed:
        sys.exit(1)
