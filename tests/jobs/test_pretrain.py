from pathlib import Path

import pytest
from planted import SMALL, write_ring

import recbole_vq
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.store.folder import read_folder


@pytest.fixture
def domains(tmp_path):
    """Two rings with the same ids, and unrelated vectors."""
    write_ring(tmp_path, "A", seed=1)
    write_ring(tmp_path, "B", seed=2, items=30, users=100)
    return {"datasets": ["A", "B"], "data_path": str(tmp_path), "item_vectors": "vectors.npy", **SMALL}


@pytest.mark.parametrize("model", ["VQRec", "VQRecPlus"])
def test_both_domains_are_learned_and_stay_distinct(domains, model):
    run = recbole_vq.pretrain(model, **domains, epochs=20, learning_rate=0.01, hidden_dropout_prob=0.1)
    assert [(name, metrics["ndcg@10"] > 0.9) for name, metrics in run.result["valid_by_domain"].items()] == [
        ("A", True),
        ("B", True),
    ]
    ids = read_folder(run.output / "model").items.ids
    assert len(set(ids)) == 70
    assert {"A/i0", "B/i0"} < set(ids)
    target = {key: domains[key] for key in ("data_path", "item_vectors")}
    zero_shot = recbole_vq.train(dataset="B", **target, pretrained=run.output / "model", epochs=0, reuse_quantiser=True)
    assert zero_shot.test == pytest.approx(run.result["test_by_domain"]["B"], abs=1e-5)


def test_it_resumes_after_a_kill(domains, monkeypatch):
    whole = recbole_vq.pretrain("VQRec", **domains, epochs=3)
    save = ProtocolTrainer._save_progress

    def dying(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProtocolTrainer, "_save_progress", dying)
        recbole_vq.pretrain("VQRec", **domains, epochs=3, output="killed")
    resumed = recbole_vq.pretrain(config_files="killed/settings.yaml", output="killed", resume=True)
    assert "Resuming after epoch 1" in Path("killed/log.txt").read_text()
    assert resumed.result["valid_by_domain"] == whole.result["valid_by_domain"]
