"""A trial on its test lists: as it is served, without its ranker, and beside the simple rules."""

import time
from typing import Any

from recbole_vq.jobs.pipeline.baselines import counts_only, simple_rules, warn_if_beaten
from recbole_vq.jobs.pipeline.trial import Trial
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.evaluation.breakdown import by_kind_of_target
from recbole_vq.plugin.evaluation.metrics import merit
from recbole_vq.plugin.evaluation.passes import go_through
from recbole_vq.plugin.evaluation.scoring import Ranked, Scoreboard, the_model
from recbole_vq.ranker.stage import with_ranker


def test_trial(trial: Trial, lists: HeldOutLists, validation_part: Any) -> tuple[Ranked, dict[str, Any]]:
    """The result, and the entries of result.json on all else. All that has a scorer shares one pass over the lists."""
    config = trial.config
    inputs = trial.inputs
    served = Scoreboard(lists, with_ranker)
    alone = Scoreboard(lists, the_model)
    boards = [served] * bool(inputs) + [alone] * bool(trial.stage)

    started = time.perf_counter()
    rules = {}
    if config["yardsticks"]:
        inputs = inputs or counts_only(lists)
        tuned = trial.stage.trending if trial.stage else None
        rules = {
            rule.name: (rule, Scoreboard(lists, rule)) for rule in simple_rules(config, validation_part, inputs, tuned)
        }
    boards += [board for _, board in rules.values()]
    tuning_seconds = time.perf_counter() - started

    started = time.perf_counter()
    if inputs:
        go_through(lists, inputs, boards, "Testing")
    pass_seconds = time.perf_counter() - started
    # The threads' times overlap, so each scorer gets its share of the pass.
    per_second = pass_seconds / (sum(board.seconds for board in boards) or 1)
    seconds = {"test": served.seconds * per_second}
    if trial.inputs:
        ranked = served.result()
    else:
        started = time.perf_counter()
        ranked = trial.rank(lists)
        seconds["test"] = time.perf_counter() - started

    facts: dict[str, Any] = {"seconds": seconds}
    if trial.stage:
        facts["ranker"] = trial.stage.facts | {"test_without": alone.result().metrics}
    if rules:
        results = {name: board.result() for name, (_, board) in rules.items()}
        best = max(results, key=lambda name: merit(config, results[name].metrics))
        metrics, ranks = results[best]
        warn_if_beaten(config, ranked.metrics, best, metrics)
        by_kind = by_kind_of_target(config, lists, ranks)
        del by_kind["test_targets"]
        facts["yardstick"] = {"model": best, "settings": dict(rules[best][0].settings), "test": metrics, **by_kind}
        seconds["yardstick"] = tuning_seconds + per_second * sum(board.seconds for _, board in rules.values())
    return ranked, facts
