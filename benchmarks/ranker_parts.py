"""What each group of the ranker's features adds, on a finished run's first stage and validation targets.

Every ranker is fitted from nothing and without sliding-window examples, and all but the last on the same candidates.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.ranker_lists import gather, plan_for
from recbole_vq.jobs.pipeline.second_stage import RANKER, held_out_metrics
from recbole_vq.jobs.pipeline.training_data import TrainingData
from recbole_vq.jobs.pipeline.trial import train_and_validate
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.preparation import create_dataset, validation_loader
from recbole_vq.ranker.features import OPTIONAL_GROUPS
from recbole_vq.ranker.fitting import FOLDS, fit_folds
from recbole_vq.ranker.group import group_of
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.store.folder import read_folder

_PLAIN = {"pretrained_ranker": None, "ranker_rehearsals": 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="folders of runs that serve a ranker, and were not refitted")
    parser.add_argument("--users", type=int, default=8500, help="validation users at most")
    arguments = parser.parse_args()
    for run in arguments.runs:
        scores = ablate(run, arguments.users)
        for label, score in scores.items():
            print(f"{run.name:<12}{label:<24}{score:.4f}  {score / scores['all'] - 1:+.1%}", flush=True)


def ablate(run: Path, users: int) -> dict[str, float]:
    """Validation NDCG@10."""
    config = Config(None, None, [run / "settings.yaml"], {**_PLAIN, "valid_users": users}, quiet=True)
    valid = validation_loader(config, create_dataset(config))
    content = read_folder(run / "model")
    info = content.info
    log = valid.histories.training_log()
    inputs = ScorerInputs(
        info["kind"], info["model"], info["settings"], content.arrays, content.items, content.version.tie_order, log
    )
    spec = plan_for(inputs, valid)
    first = build_scorer(inputs)
    gathered = gather(valid, inputs, spec)
    lists = gathered.lists
    assert lists

    def without(group: str | None) -> float:
        kept = [column for column, name in enumerate(lists.names) if group_of(name) != group]
        fewer = lists._replace(names=tuple(lists.names[at] for at in kept), features=lists.features.take(kept, axis=1))
        folds = fit_folds(fewer, None, RankerSettings.of(config.final_config_dict), config["seed"])
        scorer = RankedScorer(first, inputs, spec, lambda user: folds[user % FOLDS])
        return held_out_metrics(valid, scorer, gathered._replace(lists=fewer))["ndcg@10"]

    used = {group_of(name) for name in lists.names}
    scores = {"all": without(None)} | {f"without {group}": without(group) for group in OPTIONAL_GROUPS if group in used}
    with TemporaryDirectory() as scratch:
        untrained = config.derive(epochs=0, checkpoint_dir=scratch)
        stage = train_and_validate(untrained, TrainingData(create_dataset(untrained))).stage
    assert stage
    return scores | {"an untrained model": stage.facts["valid"][RANKER]["ndcg@10"]}


if __name__ == "__main__":
    main()
