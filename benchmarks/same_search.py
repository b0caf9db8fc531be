"""Give each model of a comparison file the same search, on validation rows, and print the best settings.

All get the same space, budget and seed. What the file sets outside the space stays fixed. Run again, it resumes.
"""

import argparse
from pathlib import Path

import yaml

import recbole_vq

SPACE = {
    "learning_rate": {"low": 1e-3, "high": 1e-2, "log": True},
    "hidden_dropout_prob": {"low": 0.1, "high": 0.7, "step": 0.1},
    "n_layers": [1, 2],
    "hidden_size": [64, 128],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a comparison file with one data set")
    parser.add_argument("models", nargs="*", help="by default, all of the file's")
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--minutes", type=float, default=20, help="a search ends sooner if its trials take this long")
    parser.add_argument("--output", type=Path, default=Path("runs/search"))
    arguments = parser.parse_args()
    comparison = yaml.safe_load(arguments.file.read_text(encoding="utf-8"))
    (dataset,) = comparison["datasets"]
    arguments.output.mkdir(parents=True, exist_ok=True)
    space = arguments.output / "space.yaml"
    space.write_text(yaml.safe_dump(SPACE), encoding="utf-8")
    budget = {"trials": arguments.trials, "minutes": arguments.minutes}
    for model in arguments.models or comparison["models"]:
        settings = comparison["settings"] | (comparison["models"][model] or {})
        fixed = {key: value for key, value in settings.items() if key not in SPACE}
        output = arguments.output / model
        found = recbole_vq.tune(model, dataset=dataset, space=space, output=output, **budget, **fixed)
        print(f"{model}: {found.metric} {found.score:.4f} with {found.best}", flush=True)


if __name__ == "__main__":
    main()
