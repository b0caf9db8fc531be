import numpy as np
import pytest
import torch
from planted import COLOURS, MINILM, SMALL, THINGS, build, write_files, write_ring
from safetensors.numpy import load_file

import recbole_vq
from recbole_vq.plugin.data.preparation import _PrefixDataset

VARIANTS = [
    ("VQRec", {"n_layers": 2}),
    ("VQRec", {"sequence_encoder": "GRU", "quantiser": "PQ"}),
    ("VQRec", {"sampled_softmax_above": 10, "softmax_samples": 8, "MAX_ITEM_LIST_LENGTH": 3, "window_stride": 2}),
    ("VQRecPlus", {}),
    ("VQRecPlus", {"item_embedding": "ids"}),
    ("UniSRec", {"dense_rate_limit": None}),
    ("ZESRec", {}),
]


@pytest.mark.parametrize(("model", "settings"), VARIANTS)
def test_the_ring_is_learned(ring, model, settings):
    options = {
        **ring,
        **SMALL,
        "epochs": 25,
        "eval_step": 5,
        "learning_rate": 0.01,
        "hidden_dropout_prob": 0.1,
        **settings,
    }
    assert recbole_vq.train(model, **options).test["ndcg@10"] > 0.9


def test_the_real_pipeline_learns_from_titles(tmp_path):
    """Users buy a kettle, then a guitar, and so on, in any colour. The test items have colours that nobody bought.

    Only its title can place such an item, and only training can tell that guitars follow kettles.
    """
    random = np.random.default_rng(0)
    colours = [*COLOURS, "white", "pink", "grey", "brown", "purple"]
    rows = []
    for user in range(200):
        shades = [*random.integers(8, size=6), random.integers(8, 10)]
        rows += [(user, 10 * ((user + step) % 8) + shade, step) for step, shade in enumerate(shades)]
    titles = [f"{colour} {thing}" for thing in THINGS for colour in colours]

    def recall(titles, epochs):
        inter = ["user_id:token\titem_id:token\ttimestamp:float", *rows]
        files = write_files(tmp_path, "d", inter=inter, item=["item_id:token\ttitle:token_seq", *enumerate(titles)])
        options = {**files, **SMALL, "text_encoder": MINILM, "learning_rate": 0.01, "hidden_dropout_prob": 0.1}
        options |= {"code_positions": 32, "MAX_ITEM_LIST_LENGTH": 2}
        run = recbole_vq.train("VQRecPlus", **options, epochs=epochs, eval_step=20, popularity_term=False)
        return run.test["recall@10"]

    # A thing has ten items, and chance is one in eight.
    assert recall(titles, epochs=20) > 0.8
    assert recall(titles, epochs=0) < 0.3
    assert recall(random.permutation(titles), epochs=20) < 0.3


@pytest.mark.parametrize(("model", "settings"), [*VARIANTS[:2], ("VQRecPlus", {})])
def test_packed_and_row_per_prefix_agree(tmp_path, model, settings):
    ring = write_ring(tmp_path, users=12)
    _, (train, _, _), trainer = build(model, **{**ring, **SMALL, "train_batch_size": 10**6, **settings})
    model = trainer.model.eval()
    [packed], rows = train, _PrefixDataset(train.dataset).inter_feat
    # One row at a time, so that nothing at all is packed.
    alone = torch.stack([model.calculate_loss(rows[row : row + 1]) for row in range(len(rows))]).mean()
    results = [
        (loss, *torch.autograd.grad(loss, [*model.parameters()])) for loss in (model.calculate_loss(packed), alone)
    ]
    assert packed["packed_items"].numel() < 1.3 * len(rows)
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_predict_is_a_column_of_full_sort_predict_and_follows_the_weights(ring):
    _, (_, _, test), trainer = build("VQRecPlus", **ring, **SMALL)
    model, rows = trainer.model.eval(), next(iter(test)).interaction
    before = model.full_sort_predict(rows)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    after = model.full_sort_predict(rows)
    torch.testing.assert_close(after, model.eval().full_sort_predict(rows))
    assert not torch.allclose(before, after)
    for items in (rows["item_id"], rows["item_id_list"][:, 1]):
        rows["item_id"] = items
        torch.testing.assert_close(model.predict(rows), after[torch.arange(len(rows)), items], atol=1e-4, rtol=1e-4)


def test_untrained_vqrecplus_follows_the_text_and_untrained_vqrec_cannot(tmp_path):
    """Users keep to one of ten topics, whose items have close vectors."""
    random = np.random.default_rng(0)
    rows = [
        (user, 10 * (user % 10) + item, time)
        for user in range(100)
        for time, item in enumerate(random.permutation(10)[:6])
    ]
    files = write_files(tmp_path, "d", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    np.save("vectors.npy", random.standard_normal((10, 32)).repeat(10, 0) + 0.1 * random.standard_normal((100, 32)))
    settings = {**files, "item_vectors": "vectors.npy", "epochs": 0, "topk": 5}
    # Five items of each user's topic are unseen, so only hiding the history makes room for the target.
    assert recbole_vq.train("VQRecPlus", **settings).test["recall@5"] > 0.9
    assert recbole_vq.train("VQRec", **settings).test["recall@5"] < 0.5


def test_pretraining_keeps_the_projection_fixed_when_it_goes_on_from_a_model(ring):
    settings = {**SMALL, "data_path": ring["data_path"], "item_vectors": ring["item_vectors"], "epochs": 1}
    first = recbole_vq.pretrain("VQRecPlus", datasets=["ring"], **settings).output / "model"
    again = recbole_vq.pretrain(datasets=["ring"], pretrained=str(first), **settings).output / "model"
    tuned = recbole_vq.train(dataset="ring", pretrained=str(first), also_from_scratch=False, **settings)
    tuned = tuned.output / "model"
    first, again, tuned = (load_file(next(folder.glob("weights-*"))) for folder in (first, again, tuned))
    assert {name for name in first if np.array_equal(first[name], again[name])} == {"items.projection"}
    assert not np.array_equal(first["items.projection"], tuned["items.projection"])


def test_the_papers_settings_keep_the_full_softmax(tmp_path):
    rows = [(item % 100, item, item) for item in range(8500)]
    files = write_files(tmp_path, "d", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    for paper in ([], ["paper/VQRec.yaml"]):
        config = recbole_vq.Config("VQRecPlus", None, paper, {**files, "item_embedding": "ids", "hidden_size": 8})
        train, _, _ = recbole_vq.data_preparation(config, recbole_vq.create_dataset(config))
        assert recbole_vq.VQRecPlus(config, train.dataset).sampled != bool(paper)
