import numpy as np
import pytest
import torch

from recbole_vq.ranker.gradient import Batch, gradients
from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.scale import Scale


@pytest.mark.parametrize("seed", range(3))
def test_the_written_gradient_is_that_of_the_plain_loss(seed):
    random = np.random.default_rng(seed)
    lengths, targets = random.integers(1, 30, 12), random.integers(1, 9, 12)
    features = (3 + random.standard_normal((lengths.sum(), 5)) * [1, 5, 0.1, 0, 2]).astype(np.float16)
    wanted, offsets = random.random(len(features)) < 0.3, random.random(len(features), np.float32)
    lists = TrainingLists.of(tuple("abcde"), features, wanted, lengths, targets, np.arange(12), offsets)
    scale, rows = Scale.of(features), random.permutation(12)[:7]
    weights = [torch.tensor(random.standard_normal(shape), dtype=torch.float32) for shape in (5, (4, 5), 4, 4)]

    found = scale.pulled_back(*gradients(Batch.of(lists, rows), *scale.raw(*weights)))

    linear, inner, bias, outer = (part.requires_grad_() for part in weights)
    standard = (torch.tensor(features).float() - scale.mean) * scale.inverse
    scores = (standard @ linear + (standard @ inner.T + bias).relu() @ outer + torch.tensor(offsets)).split(
        lengths.tolist()
    )
    wanted = torch.tensor(lists.wanted).split(lengths.tolist())
    losses = sum(-scores[row].log_softmax(0)[wanted[row]].sum() / targets[row] ** 0.5 for row in rows)
    (losses / sum(wanted[row].sum() / targets[row] ** 0.5 for row in rows)).backward()
    for gradient, part in zip(found, weights, strict=True):
        np.testing.assert_allclose(gradient, part.grad, atol=1e-3)
