"""`recbole-vq tune`."""

from recbole_vq.cli.arguments import parse_settings, settings_parser


def main(argv: list[str]) -> None:
    parser = settings_parser(
        "tune",
        "Search a model's settings on validation data, and write the best as best.yaml. Run again, it resumes.",
        "\nA setting that you give is fixed, not searched.",
    )
    parser.add_argument("--model", help="one of ours or of RecBole's, or package.module:Class")
    parser.add_argument("--dataset", metavar="NAME", help="default: RecBole's bundled ml-100k")
    parser.add_argument("--trials", metavar="N", type=int, help="stop at this many in all (default: 20)")
    parser.add_argument("--minutes", metavar="M", type=float, help="stop after this much searching in all")
    parser.add_argument("--space", metavar="FILE", help="a search space (default: the model's in props/spaces/)")
    parser.add_argument("--storage", metavar="URL", help="an Optuna storage, to share the study among machines")
    settings = parse_settings(parser, argv)

    from recbole_vq.studies.tuning.tune import tune

    tuning = tune(**settings)
    scores = tuning.trials[tuning.metric]
    print(f"valid {tuning.metric} {tuning.score:.4f} after {len(scores)} trials, from {scores[0]:.4f} by default")
    for key, value in tuning.best.items():
        print(f"  {key}: {value}")
    print(f"Written to {tuning.file}")
