import logging
from types import SimpleNamespace

import pytest
from planted import SMALL, build

from recbole_vq.plugin.training import stopwatch


@pytest.fixture
def ticking(monkeypatch):
    """Returns a function that makes each training step of a trainer take `seconds` by the stopwatch."""
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: now.seconds))

    def time_steps(trainer, seconds):
        trainer.optimizer.register_step_post_hook(lambda *_: setattr(now, "seconds", now.seconds + seconds))
        return now

    return time_steps


@pytest.mark.parametrize("model", ["ZESRec", "BPR"])
def test_minutes_end_an_epoch_early_and_keep_the_best_weights(ring, ticking, caplog, model):
    settings = {**ring, **SMALL, "epochs": 50, "stopping_step": 50}
    steps = len(build(model, **settings)[1][0])
    _, (train, valid, _), trainer = build(model, **settings, minutes=2 * steps + 2)
    now = ticking(trainer, 60)
    score, _ = trainer.fit(train, valid)
    assert (now.seconds, len(trainer.history), trainer.out_of_time) == (60 * (2 * steps + 2), 3, True)
    assert score == max(entry["valid"] for entry in trainer.history) == trainer.evaluate(valid)["ndcg@10"]
    assert f"Training stopped in epoch 3, at the bound of {2 * steps + 2} minutes" in caplog.text


def test_a_model_that_works_by_whole_epochs_finishes_the_one_that_passes_the_bound(ring, ticking):
    _, (train, valid, _), trainer = build("DLPRPlus", **ring, warm_start_epochs=0, teacher_share=0, minutes=4.5)
    # An epoch is one step on the items and one on the users.
    ticking(trainer, 60)
    trainer.fit(train, valid)
    assert (len(trainer.history), trainer.out_of_time) == (3, True)


def test_a_slow_training_says_how_long_it_has_left(ring, ticking, caplog):
    caplog.set_level(logging.INFO)
    _, (train, _, _), trainer = build("BPR", **ring, epochs=3, train_batch_size=256)
    ticking(trainer, 20)
    trainer.fit(train)
    assert len(train) == 4
    assert [message for message in caplog.messages if "About" in message] == ["About 3 min left", "About 80 s left"]
    assert not trainer.out_of_time
