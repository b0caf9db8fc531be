"""`recbole-vq pretrain`."""

import recbole_vq
from recbole_vq.cli.arguments import comma_list, is_first_process, parse_settings, print_metrics, settings_parser


def main(argv: list[str]) -> None:
    parser = settings_parser("pretrain", "Pre-train one model on several data sets, for use with --pretrained.")
    parser.add_argument("--model", help="VQRec or VQRecPlus; or VQRank, for its ranker")
    parser.add_argument("--datasets", metavar="A,B,C", type=comma_list, help="data sets under --data_path")
    settings = parse_settings(parser, argv)
    run = recbole_vq.pretrain(**settings)
    if is_first_process():
        for name, metrics in run.result["valid_by_domain"].items():
            print_metrics(f"valid {name}", metrics)
        print(f"Written to {run.output}")
