import numba
import numpy as np
import pytest
import torch
from planted import build

import recbole_vq
from recbole_vq.plugin.training.hashing import HashingTrainer
from recbole_vq.store.folder import read_folder

VARIANTS = [
    ("DLPR", {"train_batch_size": 64}),
    ("DLPR", {"config_files": "paper/DLPR.yaml"}),
    ("DLPRPlus", {"train_batch_size": 64}),
    ("ITQ", {}),
    ("DRMF", {"warm_start_epochs": 2}),
]


def outcome(run):
    arrays = read_folder(run.output / "model").arrays
    codes = [arrays[side]["codes"].tobytes() for side in ("users", "items")]
    return run.test, [(entry["loss"], entry["valid"]) for entry in run.result["history"]], codes


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=str)
def test_a_killed_run_resumes_to_the_same_codes(ring, monkeypatch, model, settings):
    settings = {**ring, **settings, "epochs": 6}
    whole = recbole_vq.train(model, **settings)
    run_epoch, epochs = HashingTrainer._run_epoch, []

    def dying_once(trainer, data, epoch, *others):
        loss = run_epoch(trainer, data, epoch, *others)
        epochs.append(epoch)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(HashingTrainer, "_run_epoch", dying_once)
    with pytest.raises(KeyboardInterrupt):
        recbole_vq.train(model, **settings, output="killed")
    assert outcome(recbole_vq.train(model, **settings, output="killed", resume=True)) == outcome(whole)
    assert epochs == [0, 1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize("model", ["DLPR", "DLPRPlus", "ITQ", "DPR"])
def test_the_seed_decides_the_codes_and_the_kernels_threads_do_not(ring, monkeypatch, model):
    outcomes = []
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    for seed, threads in ((1, 1), (1, 2), (2, 1)):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        outcomes.append(outcome(recbole_vq.train(model, **ring, epochs=3, seed=seed)))
    assert outcomes[0] == outcomes[1] != outcomes[2]


@pytest.mark.parametrize("eval_step", [1, 4])
@pytest.mark.parametrize("binarisation", ["path", "median"])
def test_dlpr_keeps_only_a_corner_however_well_an_earlier_epoch_validates(ring, monkeypatch, binarisation, eval_step):
    _, (train, valid, _), trainer = build("DLPR", **ring, epochs=9, eval_step=eval_step, binarisation=binarisation)
    monkeypatch.setattr(trainer, "_rank", lambda *_: {"ndcg@10": 1 / len(trainer.history)})
    score, _ = trainer.fit(train, valid)
    trainer.load_best()
    kept = 9 if binarisation == "path" else eval_step
    assert (trainer.best_epoch, score) == (kept, 1 / kept)
    assert (trainer.model.item_codes.abs() == 1).all() == (binarisation == "path")


def test_validation_sees_the_signs_and_not_the_sizes_of_relaxed_codes(ring):
    _, (train, valid, _), trainer = build("DLPR", **ring, epochs=5)
    trainer._run_epoch(train, 0)
    before = trainer.evaluate(valid, load_best_model=False)
    assert trainer.model.item_codes.abs().max() < 1
    with torch.no_grad():
        trainer.model.item_codes.mul_(torch.rand_like(trainer.model.item_codes) + 0.01)
        assert trainer.evaluate(valid, load_best_model=False) == before
        trainer.model.item_codes.neg_()
        assert trainer.evaluate(valid, load_best_model=False) != before


def test_the_result_has_the_tie_range_and_the_diagnostics_of_the_stored_codes(ring):
    run = recbole_vq.train("DLPRPlus", **ring, code_length=8, epochs=5)
    ties, found = run.result["test_ties"], run.result["diagnostics"]
    assert ties["worst"]["ndcg@10"] < run.test["ndcg@10"] < ties["best"]["ndcg@10"]
    codes = read_folder(run.output / "model").arrays["items"]["codes"]
    assert (found["bytes_per_item"], found["items"]["distinct_codes"]) == (1, len(np.unique(codes)))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("DLPR", {"list_positives": 10**12}, "list_positives must be"),
        ("DLPR", {"temperature": 5e-324}, "temperature must be"),
        ("DLPR", {"path_step": 5e-324}, "path_step must be"),
        ("DLPR", {"penalty_scale": 1e308}, "penalty_scale must be"),
        ("DLPR", {"binarisation": "median", "learning_rate": 1e30}, "The training loss became"),
        ("ITQ", {"als_alpha": 1e30}, "als_alpha must be"),
        ("DLPRPlus", {"als_regularization": 1e-30}, "als_regularization must be"),
    ],
)
def test_an_extreme_setting_ends_in_a_message(ring, model, settings, message):
    with pytest.raises(recbole_vq.RecboleVQError, match=message):
        recbole_vq.train(model, **ring, **settings, epochs=3)
