from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from recbole.model.layers import TransformerEncoder as StockEncoder

from recbole_vq.families.sequence.nn.adaptors import MixtureAdaptor
from recbole_vq.families.sequence.nn.alignment import best_bijections, sinkhorn
from recbole_vq.families.sequence.nn.code_embedding import CodeEmbedding
from recbole_vq.families.sequence.nn.dropout import Dropout
from recbole_vq.families.sequence.nn.encoders import GRUEncoder, TransformerEncoder, attention_weights
from recbole_vq.families.sequence.nn.packing import pack_rows
from recbole_vq.families.sequence.nn.unit import unit


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_code_embedding_is_the_mean_of_rows_plus_a_projection_of_the_centroids():
    centroids = np.random.default_rng(0).standard_normal((4, 256, 3)).astype(np.float32)
    items = CodeEmbedding(4, 6, scale=1.0, centroids=centroids)
    codes = torch.randint(256, (50, 4), dtype=torch.uint8)
    rows = torch.arange(4), codes.long()
    naive = items.table[rows].mean(1) + torch.tensor(centroids)[rows].flatten(1) @ items.projection.flatten(0, 1) / 4
    probe = torch.randn(50, 6)
    results = [(out, *torch.autograd.grad((out * probe).sum(), [*items.parameters()])) for out in (items(codes), naive)]
    torch.testing.assert_close(*results)


def test_words_count_in_the_mean_and_no_word_has_no_row():
    codes = torch.randint(4, (50, 5), dtype=torch.uint8)
    items = CodeEmbedding(3, 6, scale=1.0)
    items.add_words(codes.numpy())
    named = codes[:, 3:].long()
    words = items.words[torch.arange(2), named] * (named > 0)[:, :, None]
    naive = (items.table[torch.arange(3), codes[:, :3].long()].sum(1) + words.sum(1)) / 5
    probe = torch.randn(50, 6)
    results = [(out, *torch.autograd.grad((out * probe).sum(), [*items.parameters()])) for out in (items(codes), naive)]
    torch.testing.assert_close(*results)
    assert items.words[:, 1:4].all() and not items.words[:, 0].any()


def test_the_packed_transformer_is_recboles():
    settings = {"hidden_size": 8, "inner_size": 12, "n_layers": 2, "n_heads": 2, "layer_norm_eps": 1e-12}
    settings |= {"hidden_dropout_prob": 0.0, "attn_dropout_prob": 0.0}
    ours, stock = TransformerEncoder({**settings, "MAX_ITEM_LIST_LENGTH": 7}), StockEncoder(**settings)
    for mine, theirs in zip(ours.layers, stock.layer, strict=True):
        attention, forward = theirs.multi_head_attention, theirs.feed_forward
        parts = [attention.query, attention.key, attention.value]
        mine.query_key_value.weight.data = torch.cat([part.weight for part in parts])
        mine.query_key_value.bias.data = torch.cat([part.bias for part in parts])
        mine.mix, mine.expand, mine.contract = attention.dense, forward.dense_1, forward.dense_2
    table, lengths = torch.randn(20, 8), torch.tensor([7, 1, 3, 2, 4, 1])
    histories = torch.randint(1, 20, (6, 7))
    packed = pack_rows(histories, lengths)
    inputs = ours.input_norm(table[histories] + ours.positions.weight)
    expected = stock(inputs, torch.full((7, 7), -1e4).triu(1))[-1][torch.arange(6), lengths - 1]
    assert len(packed.items) == 3
    torch.testing.assert_close(ours(table[packed.items], packed), expected)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_keeps_the_mean_in_every_lane(rate):
    dropped = Dropout(rate)(torch.ones(100_000, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_unit_vectors_and_their_gradient():
    vectors = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(unit(vectors), torch.nn.functional.normalize(vectors))
    assert torch.autograd.gradcheck(unit, vectors)


def test_the_mixture_is_a_gated_sum_of_shifted_maps():
    adaptor = MixtureAdaptor(5, 4, experts=3, dropout=0.2).eval()
    for parameter in adaptor.parameters():
        torch.nn.init.normal_(parameter)
    vectors = torch.randn(7, 5)
    gates, maps = (vectors @ adaptor.gate).softmax(1), adaptor.maps.weight.split(4)
    naive = sum(gates[:, [expert]] * ((vectors - adaptor.shifts[expert]) @ maps[expert].T) for expert in range(3))
    torch.testing.assert_close(adaptor(vectors), naive)


def test_sinkhorn_is_doubly_stochastic_and_hardens_to_a_bijection():
    matrix = sinkhorn(torch.randn(2, 6, 6), 50)
    torch.testing.assert_close((matrix.sum(1), matrix.sum(2)), (torch.ones(2, 6), torch.ones(2, 6)))
    # Both rows prefer column 0, so a row-wise argmax would be no bijection.
    assert best_bijections(torch.tensor([[[5.0, 4.0], [9.0, 0.0]]])).tolist() == [[1, 0]]


def test_sharp_attention_equals_the_softmax_and_has_no_denormal_weights_or_gradients():
    generator = torch.Generator().manual_seed(0)
    scores = (40 * torch.randn(200, 50, generator=generator)).requires_grad_()
    upstream = 1e-4 * torch.randn(200, 50, generator=generator)

    def with_gradient(weights):
        return weights.detach(), torch.autograd.grad(weights, scores, upstream)[0]

    def has_denormals(values):
        return ((values != 0) & (values.abs() < torch.finfo(torch.float32).tiny)).any()

    for ours, plain in zip(with_gradient(attention_weights(scores)), with_gradient(scores.softmax(-1)), strict=True):
        torch.testing.assert_close(ours, plain, rtol=1e-6, atol=1e-11)
        assert has_denormals(plain)
        assert not has_denormals(ours)


def test_off_the_cpu_the_code_embedding_moves_nothing_to_it():
    """A tensor on the meta device has no data, so any copy to the CPU would fail."""
    embedding = CodeEmbedding(4, 8, scale=1.0).to("meta")
    # Importing RecBole's SINE switches the detection of anomalies on for the process, and that reads values.
    with mock.patch("torch.autocast", return_value=nullcontext()), torch.autograd.set_detect_anomaly(False):
        embedding(torch.zeros(5, 4, dtype=torch.uint8, device="meta")).sum().backward()
    assert embedding.table.grad.shape == (4, 256, 8)


def test_the_gru_runs_outside_a_gpus_autocast():
    settings = {"hidden_size": 8, "layer_norm_eps": 1e-6, "hidden_dropout_prob": 0.0, "n_layers": 1}
    encoder, seen = GRUEncoder(settings), {}
    for name, module in (("gru", encoder.gru), ("output", encoder.output)):
        module.register_forward_pre_hook(lambda *_, name=name: seen.update({name: torch.is_autocast_enabled("cuda")}))
    torch.set_autocast_enabled("cuda", True)
    try:
        encoder(torch.randn(1, 3, 8), pack_rows(torch.tensor([[1, 2, 3]]), torch.tensor([3])))
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert seen == {"gru": False, "output": True}
