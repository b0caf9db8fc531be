import numpy as np
import pytest
import torch
from planted import build, write_files, write_ring
from recbole.data.interaction import Interaction

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.families.sequence.nn.autoencoder import critic_gap, critic_loss, mean_negative_loss
from recbole_vq.families.sequence.nn.packing import pack_rows
from recbole_vq.plugin.training.recguru import RecGURUTrainer, shared_users

SMALL = {"hidden_size": 16, "inner_size": 16, "hidden_dropout_prob": 0.0, "train_batch_size": 128}
SMALL |= {"learning_rate": 0.01, "reconstruction_epochs": 1, "reconstruction_negatives": 5}
HISTORIES = torch.tensor([[3, 0, 0, 0, 0], [7, 1, 2, 9, 4], [5, 6, 0, 0, 0], [8, 2, 0, 0, 0]])


@pytest.fixture(scope="module")
def rings(tmp_path_factory):
    """The users of `source` have the ids of the ring's first hundred."""
    root = tmp_path_factory.mktemp("rings")
    write_ring(root, "source", users=100, items=25, seed=1)
    rows = [(f"v{user}", item, item) for user in range(3) for item in range(6)]
    write_files(root, "strangers", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    return {"dataset": "ring", "data_path": write_ring(root)["data_path"]}


def rows_of(histories):
    return Interaction({"item_id_list": histories, "item_length": (histories > 0).sum(1)})


@pytest.mark.parametrize("loss", ["binary", "pairwise", "softmax"])
def test_it_learns_the_ring(rings, loss):
    """Chance is an NDCG@10 of about 0.11."""
    run = recbole_vq.train("RecGURU", **rings, **SMALL, next_item_loss=loss, epochs=8)
    assert run.test["ndcg@10"] > 0.5
    assert not (run.output / "model").exists()


def test_a_history_scores_the_same_alone_and_packed_with_others(rings):
    model = build("RecGURU", **rings, **SMALL, n_layers=2, initializer_range=0.5)[2].model.eval()
    together = model.full_sort_predict(rows_of(HISTORIES))
    alone = torch.cat([model.full_sort_predict(rows_of(row[None])) for row in HISTORIES])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    batch = rows_of(HISTORIES)
    batch["item_id"] = torch.tensor([4, 40, 1, 9])
    torch.testing.assert_close(model.predict(batch), together[range(4), batch["item_id"]], atol=1e-4, rtol=1e-4)


def test_the_decoder_reads_earlier_items_and_the_user_vector_alone(rings, monkeypatch):
    network = build("RecGURU", **rings, **SMALL, initializer_range=0.5)[2].model.network.eval()
    domain, states = network.domains[0], []
    domain.decoder.register_forward_hook(lambda *call: states.append(call[2]))
    monkeypatch.setattr(domain, "random_items", lambda rows, count: torch.tensor([[11, 12]]).expand(rows, 2))
    first, second = (pack_rows(torch.tensor([[7, 1, third, 9]]), torch.tensor([4])) for third in (2, 30))
    users = network.users(first)
    loss = network.reconstruction_loss(first, users, negatives=2)
    network.reconstruction_loss(second, users, negatives=2)
    network.reconstruction_loss(second, network.users(second), negatives=2)
    assert torch.isclose(states[0], states[1]).all(1).tolist() == [True, True, True, False]
    assert not torch.isclose(states[1], states[2]).all(1).any()
    scores = states[0] @ domain.embeddings.weight.T
    expected = [-scores[place, [item, 11, 12]].log_softmax(0)[0].item() for place, item in enumerate([7, 1, 2, 9])]
    assert loss.item() == pytest.approx(np.mean(expected), rel=1e-5)


def test_the_next_item_loss_does_not_train_the_encoder(rings):
    _, (train, _, _), trainer = build("RecGURU", **rings, **SMALL)
    model, batch = trainer.model, next(iter(train))
    packed = model.packed(batch)
    model.next_item_loss(model.network.queries(packed, model.network.users(packed)), batch["item_id"]).backward()
    assert all(weight.grad is None for weight in model.network.encoder.parameters())
    assert model.network.recommender.readers[0].weight.grad.any()


def test_the_losses_are_their_formulas():
    positive, negatives = torch.tensor([2.0]), torch.tensor([[1.0, -2.0]])
    assert mean_negative_loss(positive, negatives, binary=False) == pytest.approx(np.log1p(np.exp(-2.5)))
    assert mean_negative_loss(positive, negatives, binary=True) == pytest.approx(np.log1p(np.exp([-2, -0.5])).sum())
    critic = torch.nn.Linear(2, 1)
    critic.weight.data = torch.tensor([[3.0, 4.0]])
    target, source = torch.tensor([[1.0, 0], [3, 0], [2, 0]]), torch.tensor([[0, 1.0], [0, 0]])
    assert critic_gap(critic, target, source).item() == pytest.approx(6 - 2)
    assert critic_loss(critic, target, source).item() == pytest.approx(0.1 * (5 - 1) ** 2 - (6 - 2))


def test_the_critic_and_shared_users_draw_the_domains_together(rings):
    def distances(**settings):
        settings |= {"source_dataset": "source", "adversarial_epochs": 4, "adversarial_learning_rate": 0.003}
        _, (train, _, _), trainer = build("RecGURU", **rings, **SMALL, **settings)
        trainer._earlier_phases(train)
        model, pairs = trainer.model.eval(), shared_users(train.dataset, trainer.model.source)
        here, there = (
            trainer._users(train.dataset, pairs[0], domain=0),
            trainer._users(model.source, pairs[1], domain=1),
        )
        assert (
            train.dataset.id2token("user_id", pairs[0]).tolist() == model.source.id2token("user_id", pairs[1]).tolist()
        )
        torch.testing.assert_close(trainer._users(train.dataset, pairs[0, 7:8], domain=0), here[7:8], atol=1e-4, rtol=0)
        return (here.mean(0) - there.mean(0)).norm().item(), (here - there).norm(dim=1).mean().item()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recbole_vq.plugin.training.recguru.critic_gap", lambda *_: 0)
        unopposed = distances()
    opposed, paired = distances(), distances(shared_user_weight=10.0)
    assert opposed[0] < 0.7 * unopposed[0]
    assert paired[1] < 0.7 * opposed[1]


def test_pretrain_trains_both_domains_and_tests_the_last_and_a_killed_run_resumes(rings, monkeypatch):
    settings = {**SMALL, "data_path": rings["data_path"], "epochs": 3, "adversarial_epochs": 1}
    whole = recbole_vq.pretrain("RecGURU", datasets=["source", "ring"], **settings)
    assert whole.result["dataset"]["items"] == 40
    run_epoch = RecGURUTrainer._run_epoch

    def dying(trainer, data, epoch, *others):
        if epoch == 2:
            raise KeyboardInterrupt
        return run_epoch(trainer, data, epoch, *others)

    settings |= {"dataset": "ring", "source_dataset": "source", "output": "killed"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RecGURUTrainer, "_run_epoch", dying)
        recbole_vq.train("RecGURU", **settings)
    assert recbole_vq.train("RecGURU", **settings, resume=True).test == whole.test
    with pytest.raises(SettingsError, match="SOURCE,TARGET"):
        recbole_vq.pretrain("RecGURU", datasets=["source", "strangers", "ring"], data_path=rings["data_path"])


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"source_dataset": "ring"}, SettingsError, "the data set itself"),
        ({"source_dataset": "absent"}, DataError, "absent"),
        ({"source_dataset": "strangers", "shared_user_weight": 1.0}, DataError, "share no user id"),
        ({"n_heads": 3}, SettingsError, "multiple of n_heads"),
    ],
    ids=str,
)
def test_what_cannot_train_is_refused(rings, settings, error, message):
    with pytest.raises(error, match=message):
        recbole_vq.train("RecGURU", **rings, **SMALL, **settings, epochs=1)
