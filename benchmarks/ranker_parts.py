"""What each group of the ranker's features is worth: fit it again without each, on a finished run's own first stage."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from recbole_vq.config import Config
from recbole_vq.data.preparation import create_dataset, validation_loader
from recbole_vq.experiment.fitting import changed
from recbole_vq.experiment.second_stage import RANKER, fit_networks
from recbole_vq.experiment.trial import train_and_validate
from recbole_vq.families.materials import Materials
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.settings import Group
from recbole_vq.store.folder import read_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="folders of runs that serve a ranker, and were not refitted")
    for run in parser.parse_args().runs:
        ablate(run)


def ablate(run: Path) -> None:
    config = Config(config_file_list=[run / "settings.yaml"], quiet=True)
    dataset, content = create_dataset(config), read_folder(run / "model")
    valid, info = validation_loader(config, dataset), content.info
    log = valid.histories.training_log()
    materials = Materials(
        info["kind"], info["model"], info["settings"], content.arrays, content.items, content.tie_order, log
    )
    whole = json.loads((run / "result.json").read_text(encoding="utf-8"))["ranker"]["valid"][RANKER]["ndcg@10"]

    def report(label: str, metrics: dict[str, float]) -> None:
        print(f"{run.name:<12}{label:<24}{metrics['ndcg@10']:.4f}  {metrics['ndcg@10'] / whole - 1:+.1%}", flush=True)

    report("validation NDCG@10", {"ndcg@10": whole})
    used = {name.partition(".")[0] for name in Plan.from_array(content.arrays["ranker"]["plan"]).features}
    for group in filter(used.__contains__, get_args(Group)):
        report(f"without {group}", fit_networks(changed(config, ranker_without=[group]), materials, valid).valid)
    report("without rehearsals", fit_networks(changed(config, ranker_rehearsals=0), materials, valid).valid)
    with TemporaryDirectory() as scratch:
        untrained = config.derive(epochs=0, checkpoint_dir=scratch)
        stage = train_and_validate(untrained, create_dataset(untrained)).stage
    assert stage
    report("an untrained model", stage.facts["valid"][RANKER])


if __name__ == "__main__":
    main()
