import numpy as np
import pytest
import torch
from planted import build, write_files, write_ring
from recbole.data.interaction import Interaction

import recbole_vq
from recbole_vq import DLPR, Config, SettingsError, create_dataset, data_preparation, get_trainer
from recbole_vq.store.folder import read_folder

MODELS = ["DLPR", "DLPRPlus", "ITQ", "DCF", "DPR", "DRMF", "DiscreteMF"]
SHORT_LISTS = {"list_negatives": 40}


@pytest.fixture(scope="module")
def wide_ring(tmp_path_factory):
    """Chance is a recall@10 of about 0.09."""
    files = write_ring(tmp_path_factory.mktemp("wide"), users=400, items=120)
    return {"dataset": files["dataset"], "data_path": files["data_path"]}


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("DLPR", {}),
        ("DLPR", {"config_files": "paper/DLPR.yaml", "epochs": 90, "stopping_step": 5}),
        ("DLPR", {"binarisation": "median", **SHORT_LISTS}),
        ("DLPR", {"list_loss": "pairwise", **SHORT_LISTS}),
        ("DLPR", {"list_positives": 5, "epochs": 60, **SHORT_LISTS}),
        ("DLPRPlus", {}),
        ("DLPRPlus", {"warm_start_epochs": 0, "teacher_share": 0.0}),
        ("DLPRPlus", {"softmax_items": 40, "train_batch_size": 100}),
        ("ITQ", {}),
    ],
    ids=str,
)
def test_every_variant_learns_the_ring(wide_ring, model, settings):
    assert recbole_vq.train(model, **wide_ring, **{"epochs": 30} | settings).test["recall@10"] > 0.45


@pytest.mark.parametrize("model", MODELS[:4])
@pytest.mark.parametrize("bits", [8, 72, 256])
def test_scores_are_the_share_of_equal_bits_in_the_packed_codes(ring, model, bits):
    _, (train, _, _), trainer = build(model, **ring, code_length=bits, epochs=1)
    trainer.fit(train)
    users, items = (np.unpackbits(codes, axis=1) for codes in trainer.model.packed_codes())
    assert (users.shape, items.shape) == ((151, bits), (41, bits))
    expected = (users[[3, 9], None] == items).mean(-1)
    batch = Interaction({"user_id": torch.tensor([3, 9]), "item_id": torch.tensor([7, 2])})
    assert trainer.model.full_sort_predict(batch).numpy() == pytest.approx(expected.ravel(), abs=1e-6)
    assert trainer.model.predict(batch).numpy() == pytest.approx(expected[[0, 1], [7, 2]], abs=1e-6)


@pytest.mark.parametrize("solver", [[], ["paper/DLPR.yaml"]], ids=["minibatch", "frank_wolfe"])
def test_the_concave_penalty_drives_codes_to_the_corners_and_the_path_ends_on_them(ring, solver):
    config = Config(DLPR, None, solver, ring | {"epochs": 45})
    train, _, _ = data_preparation(config, create_dataset(config))
    model = DLPR(config, train.dataset)
    sizes, end_path = [], model.end_path
    model.end_path = lambda: (sizes.append(model.item_codes[1:].abs().mean().item()), end_path())
    get_trainer(config)(config, model).fit(train)
    assert len(sizes) == 1 and sizes[0] > 0.9
    assert {*model.user_codes.unique().tolist()} == {*model.item_codes.unique().tolist()} == {-1, 1}


@pytest.mark.parametrize(
    ("epochs", "expected"), [(100, [0.5, 0.5, 0, 0, -0.5, -0.5]), (3, [0.5, 0, -0.5]), (2, [0.5, -0.5])]
)
def test_the_path_shrinks_to_fit_the_epochs(ring, epochs, expected):
    _, _, trainer = build("DLPR", **ring, path_step=0.5, epochs_per_step=2, epochs=epochs)
    assert [trainer.model.zeta(epoch) for epoch in range(trainer.epochs)] == expected


def test_median_quantisation_sets_each_bit_in_half_of_the_items(ring):
    _, (train, _, _), trainer = build("DLPR", **ring, binarisation="median", epochs=3)
    trainer.fit(train)
    assert set(np.unpackbits(trainer.model.packed_codes()[1][1:], axis=1).sum(0)) <= {20, 21}


def test_a_recbole_style_script_takes_a_subclass_with_its_own_loss(ring):
    class Contrary(DLPR):
        def list_loss(self, scores, lists):
            return -super().list_loss(scores, lists)

    recalls = []
    for model in (DLPR, Contrary):
        config = Config(model=model, dataset="ring", config_dict={"data_path": ring["data_path"], "epochs": 20})
        train, valid, test = data_preparation(config, create_dataset(config))
        trainer = get_trainer(config)(config, model(config, train.dataset))
        best_score, best_result = trainer.fit(train, valid)
        assert best_score == best_result["ndcg@10"] == trainer.evaluate(valid)["ndcg@10"]
        recalls.append(trainer.evaluate(test)["recall@10"])
    assert recalls[0] > 0.7 and recalls[1] < 0.45


@pytest.mark.parametrize("mode", ["full", "uni99"])
@pytest.mark.parametrize(
    ("model", "files"), [*((model, []) for model in MODELS), ("DLPR", ["paper/DLPR.yaml"])], ids=str
)
def test_one_interaction_every_item_seen_and_fewer_items_than_k(tmp_path, model, files, mode):
    histories = {"one": "a", "all": "abcdeabcde", "two": "ab", "three": "bcd", "four": "abce"}
    rows = [(user, item, time) for user, items in histories.items() for time, item in enumerate(items)]
    data = write_files(tmp_path, "tiny", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    run = recbole_vq.train(model, **data, config_files=files, epochs=4, eval_args={"mode": mode})
    # "one" has nothing to be tested on, the target of "all" is hidden, and the others' lists hold every candidate.
    assert (run.result["protocol"]["test_users"], run.test["recall@10"]) == (4, 0.75)
    assert read_folder(run.output / "model").arrays["users"]["codes"].shape == (5, 8)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("ITQ", {"code_length": 12}, "multiple of 8"),
        ("ITQ", {"als_regularization": 0}, "als_regularization must be at least"),
        ("DLPR", {"solver": "newton"}, "minibatch or frank_wolfe"),
        ("DLPR", {"path_step": 0}, "path_step must be at least 1e-09 and at most 1"),
        ("DLPR", {"list_negatives": 0}, "A list needs negatives"),
        ("DLPR", {"list_positives": 2.5}, "list_positives must be a whole number"),
        ("DLPR", {"learner": "sparse_adam"}, "dense gradients"),
        ("DLPRPlus", {"temperature": 0.001}, "temperature must be at least 0.04"),
        ("DLPRPlus", {"teacher_share": 2}, "teacher_share must be at least 0 and at most 1"),
    ],
)
def test_a_bad_setting_is_refused_by_name(ring, model, settings, message):
    with pytest.raises(SettingsError, match=message):
        build(model, **ring, **settings)
