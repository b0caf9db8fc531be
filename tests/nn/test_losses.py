import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

from recbole_vq import Config
from recbole_vq.families.sequence.nn import losses
from recbole_vq.families.sequence.nn.network import code_network
from recbole_vq.families.sequence.nn.packing import pack_rows
from recbole_vq.families.sequence.nn.softmax import Corrections, cross_entropy

HISTORIES = torch.tensor([[3, 4, 3], [5, 0, 0], [7, 8, 0], [2, 9, 1]])
LENGTHS, TARGETS = torch.tensor([3, 1, 2, 3]), torch.tensor([4, 6, 6, 11])


def setting(model, items=30):
    torch.manual_seed(0)
    config = Config(model, config_dict={"hidden_size": 8, "inner_size": 8, "temperature": 0.5})
    centroids = np.random.default_rng(0).standard_normal((4, 256, 2)).astype(np.float32)
    network = code_network(config.final_config_dict, centroids).eval()
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    counts = torch.randint(1, 9, (items,)).float()
    counts[[0, 20]] = 0
    return (
        network,
        losses.Catalogue(torch.randint(256, (items, 4), dtype=torch.uint8), counts),
        pack_rows(HISTORIES, LENGTHS),
    )


def assert_same(network, ours, naive):
    results = [(loss, *torch.autograd.grad(loss, [*network.parameters()])) for loss in (ours, naive)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", ["VQRec", "VQRecPlus"])
def test_catalogue_loss_is_cross_entropy_over_the_items_seen_in_training(model):
    network, catalogue, packed = setting(model)
    vectors = network.items(catalogue.inputs)
    states = network.encoder(vectors[packed.items], packed)
    terms = []
    for row, target in enumerate(TARGETS):
        counts = catalogue.counts - (torch.arange(30) == target).float()
        scores = cosine_similarity(states[[row]], vectors) / 0.5 + network.item_scores(counts)
        if model == "VQRecPlus":
            latest_first = HISTORIES[row, : LENGTHS[row]].flip(0)
            faded = sum(0.8**lag * vectors[item] for lag, item in enumerate(latest_first))
            scores = scores + network.gain * network.similarity_weight * cosine_similarity(faded[None], vectors)
            for lag, item in enumerate(latest_first):
                scores = scores + (torch.arange(30) == item) * network.lag_values()[lag]
        terms.append(scores[catalogue.counts > 0].logsumexp(0) - scores[target])
    assert_same(network, losses.catalogue_loss(network, catalogue, packed, TARGETS), torch.stack(terms).mean())


@pytest.mark.parametrize("share", [0.0, 0.75])
def test_contrastive_loss_is_the_papers_formula(share):
    network, catalogue, packed = setting("VQRec")
    torch.manual_seed(1)
    ours = losses.contrastive_loss(network, catalogue, packed, TARGETS, replaced_share=share)
    torch.manual_seed(1)
    synthetic = network.items(losses.semi_synthetic_codes(catalogue.inputs[TARGETS], share))
    vectors = network.items(catalogue.inputs)
    states = network.encoder(vectors[packed.items], packed)
    terms = []
    for row, target in enumerate(TARGETS):
        others = [vectors[other] for other in TARGETS if other != target] + ([synthetic[row]] if share else [])
        scores = cosine_similarity(states[[row]], torch.stack([vectors[target], *others])) / 0.5
        terms.append(-scores.log_softmax(0)[0])
    assert_same(network, ours, torch.stack(terms).mean())


def test_semi_synthetic_codes_keep_the_stated_share():
    torch.manual_seed(0)
    codes = losses.semi_synthetic_codes(torch.zeros(2000, 32, dtype=torch.uint8), 0.75)
    assert (codes == 0).float().mean() == pytest.approx(0.25 + 0.75 / 256, abs=0.01)
    assert len(codes.unique()) == 256


@torch.no_grad()
def test_sampled_loss_estimates_the_full_one():
    network, catalogue, packed = setting("VQRecPlus", items=3000)
    total = float(catalogue.counts.sum())
    draws = [losses.sampled_loss(network, catalogue, packed, TARGETS, samples=300, total=total) for _ in range(30)]
    exact = losses.catalogue_loss(network, catalogue, packed, TARGETS).item()
    assert torch.stack(draws).mean().item() == pytest.approx(exact, abs=0.15)


@torch.no_grad()
def test_a_sequences_own_items_count_once_in_the_sampled_loss():
    """The state is like its last item, so that one rare item is nearly all of the softmax."""
    network, catalogue, packed = setting("VQRec", items=3000)
    network.temperature = 0.02
    network.encoder.forward = lambda vectors, packed: vectors.flatten(0, 1)[packed.readout]
    sampled = losses.sampled_loss(network, catalogue, packed, TARGETS, samples=30, total=float(catalogue.counts.sum()))
    assert sampled.item() == pytest.approx(losses.catalogue_loss(network, catalogue, packed, TARGETS).item(), abs=0.5)


def test_a_pretraining_step_embeds_only_its_own_items():
    network, catalogue, packed = setting("VQRec", items=100_000)
    embedded = []
    network.items.register_forward_hook(lambda _, inputs, __: embedded.append(len(inputs[0])))
    losses.contrastive_loss(network, catalogue, packed, TARGETS, replaced_share=0.75)
    assert sum(embedded) <= 1 + LENGTHS.sum() + 2 * len(TARGETS)


def test_repeated_sparse_terms_give_the_same_bits_on_any_number_of_threads():
    """There are enough of them for torch to share them out, and it must not then add them in any order."""
    rows, columns = torch.randint(8, (2, 500_000), generator=torch.Generator().manual_seed(0))
    terms = Corrections(rows, columns, 0.01 * torch.randn(len(rows)))
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2, 2, 2):
            torch.set_num_threads(count)
            results.append(cross_entropy(torch.eye(8), torch.eye(8), torch.zeros(8), torch.arange(8), terms))
    finally:
        torch.set_num_threads(threads)
    assert all(torch.equal(result, results[0]) for result in results)
