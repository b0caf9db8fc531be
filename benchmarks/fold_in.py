"""A binary model's codes for users whom it never saw, against those of the users that it was trained on.

    recbole-vq --model=DLPRPlus --dataset=citeulike --train_share=0.8 --output=runs/most_users
    python benchmarks/fold_in.py runs/most_users

Every code comes from the user's training items alone, since those are all that a stored code has seen.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from recbole_vq import Config, create_dataset
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer import Scorer, Scores
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.metrics import per_user
from recbole_vq.plugin.evaluation.scoring import rank_with
from recbole_vq.serving.scoring import inputs_in
from recbole_vq.store.folder import read_folder


class BeforeValidation(Scorer):
    """Cuts each user's history to `lengths` [users], and names only those who are `trained` [users] of bool."""

    def __init__(self, scorer: Scorer, lengths: np.ndarray, trained: np.ndarray) -> None:
        self._scorer, self._lengths, self._trained = scorer, lengths, trained
        self.seconds = 0.0

    def score(self, queries: Sequence[Query]) -> Scores:
        cut = [
            Query(each.history.take(slice(self._lengths[each.user])), each.user if self._trained[each.user] else NOBODY)
            for each in queries
        ]
        started = time.process_time()
        scores = self._scorer.score(cut)
        self.seconds += time.process_time() - started
        return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of a run with --train_share below 1")
    run = parser.parse_args().run
    config = Config(config_file_list=[run / "settings.yaml"])
    data = create_dataset(config)
    test = RankingLoader(config, data.part(Stage.TEST), Stage.TEST)
    inputs = replace(inputs_in(read_folder(run / "model")), log=test.histories.training_log())
    lengths, trained = data.split.known_before(Stage.VALID)[1:], inputs.log.user_counts > 0
    known = trained[test.users - 1]

    print("| Code | Users | R | N | CPU ms a user |\n|---|---:|---:|---:|---:|")
    for name, chosen in [("Trained", known), ("Learned from the log", ~known)]:
        scorer = BeforeValidation(build_scorer(inputs), lengths, trained)
        scorer.score(test.queries(slice(50)))
        scorer.seconds = 0
        ranks = rank_with(test, scorer)[1]
        recall, ndcg = (per_user(metric, ranks, 10)[chosen].mean() for metric in ("recall", "ndcg"))
        cost = "" if chosen is known else f"{1000 * scorer.seconds / chosen.sum():.2f}"
        print(f"| {name} | {chosen.sum():,} | {recall:.3f} | {ndcg:.3f} | {cost} |")


if __name__ == "__main__":
    main()
