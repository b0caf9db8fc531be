import pytest
from planted import SMALL
from serving.folders import with_parts

import recbole_vq
from recbole_vq.store.folder import read_folder, write_folder

QUICK = {"hidden_dropout_prob": 0.1, "attn_dropout_prob": 0.0, "train_batch_size": 128, "yardsticks": False}


@pytest.fixture(scope="module")
def sources(ring, tmp_path_factory):
    """A model that knows the ring, and one whose terms rank a history's own items first."""
    place = tmp_path_factory.mktemp("sources")
    good = recbole_vq.train("VQRecPlus", **ring, **SMALL | QUICK, epochs=12, output=place / "good").output / "model"
    content = read_folder(good)
    weights = content.arrays["weights"] | {"lag_scores": content.arrays["weights"]["lag_scores"] * 0 + 5}
    write_folder(place / "harmful", with_parts(content, weights=weights))
    return {"good": str(good), "harmful": str(place / "harmful")}


def test_a_harmful_start_gives_way_to_the_model_from_scratch(ring, sources, caplog):
    settings = {**ring, **QUICK, "epochs": 3, "exclude_seen": False}
    scratch = recbole_vq.train("VQRecPlus", **SMALL | settings)
    tuned = recbole_vq.train(**settings, pretrained=sources["harmful"], also_from_scratch=False)
    assert tuned.valid["ndcg@10"] < scratch.valid["ndcg@10"]
    assert tuned.result["pretraining"] is None

    run = recbole_vq.train(**settings, pretrained=sources["harmful"])
    assert "Pre-training does not help here" in caplog.text
    assert run.result["pretraining"] == {"kept": False, "valid_with": tuned.valid, "valid_without": scratch.valid}
    assert (run.valid, run.test) == (scratch.valid, scratch.test)
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(scratch.test, abs=1e-5)
    config, model, *_, test = recbole_vq.load_data_and_model(run.output)
    trainer = recbole_vq.get_trainer(config)(config, model)
    trainer.eval_collector.data_collect(test.training_view())
    assert trainer.evaluate(test, load_best_model=False) == pytest.approx(scratch.test, abs=1e-5)

    resumed = recbole_vq.train(**settings, pretrained=sources["harmful"], output=run.output, resume=True)
    assert resumed.result["history"] == run.result["history"]


def test_the_refitted_model_starts_as_the_kept_one_did(ring, sources):
    settings = {**ring, **QUICK, "epochs": 2, "refit": True, "exclude_seen": False}
    scratch = recbole_vq.train("VQRecPlus", **SMALL | settings)
    run = recbole_vq.train(**settings, pretrained=sources["harmful"])
    expected, found = (read_folder(each.output / "model").arrays["weights"] for each in (scratch, run))
    assert found["lag_scores"] == pytest.approx(expected["lag_scores"])


def test_a_helpful_start_is_kept(ring, sources, caplog):
    settings = {**ring, **QUICK, "epochs": 1, "pretrained": sources["good"]}
    run = recbole_vq.train(**settings)
    choice = run.result["pretraining"]
    assert choice["kept"]
    assert choice["valid_with"]["ndcg@10"] > choice["valid_without"]["ndcg@10"]
    assert run.test == recbole_vq.train(**settings, also_from_scratch=False).test
    assert "does not help" not in caplog.text


@pytest.mark.parametrize("keeping", [{"epochs": 0}, {"reuse_quantiser": True}, {"freeze_encoder": True}])
def test_a_run_that_asks_for_the_source_gets_it(ring, sources, keeping):
    run = recbole_vq.train(**{**ring, **QUICK, "epochs": 1, **keeping}, pretrained=sources["harmful"])
    assert run.result["pretraining"] is None
    assert read_folder(run.output / "model").arrays["weights"]["lag_scores"].min() > 4
