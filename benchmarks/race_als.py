"""A trial of implicit's ALS. Run by race.py."""

import itertools
import sys

from implicit.cpu.als import AlternatingLeastSquares
from race_curve import TEST, VALID, Curve, Events, Trial, run_as_peer

_FOLD_IN_PASSES = 2


def train(events: Events, trial: Trial) -> Curve:
    def ndcg(stage: int) -> float:
        factors = model.user_factors.copy()
        # A test list may use the validation item, as those of the sequential models do.
        for _ in range(_FOLD_IN_PASSES if stage == TEST else 0):
            model.solver(model.alpha * events.before(TEST), factors, model.item_factors, model.regularization, 1)
        return events.ndcg(stage, lambda users: factors[users] @ model.item_factors.T)

    interactions = events.before(VALID)
    curve = Curve(trial)
    model = AlternatingLeastSquares(**trial.settings, iterations=1, num_threads=1, random_state=0)
    for epoch in itertools.count(1):
        # It goes on from the factors that it has.
        model.fit(interactions, show_progress=False)
        curve.record(epoch, ndcg)
        if curve.is_finished:
            break
    return curve


if __name__ == "__main__":
    run_as_peer(train, *sys.argv[1:])
