"""What a comparison measures on a trained model besides its accuracy."""

from typing import Any

import torch
from scipy import sparse

from recbole_vq.evaluation.collector import TieAwareCollector
from recbole_vq.evaluation.metrics import TieAwareEvaluator
from recbole_vq.experiment.fitting import changed


def coverage(trainer: Any, train_data: Any, test_data: Any) -> dict[str, float]:
    """RecBole's ItemCoverage. It has a pass of its own, since listing items would slow every timed validation."""
    config = changed(trainer.config, metrics=["ItemCoverage"], metric_decimal_place=12)
    trainer.eval_collector, trainer.evaluator = TieAwareCollector(config), TieAwareEvaluator(config)
    trainer.eval_collector.data_collect(train_data)
    # RecBole counts its padding id as an item, so that no model could reach 100%.
    ids, shares = train_data.dataset.item_num, trainer.evaluate(test_data, load_best_model=False)
    return {name: round(share * ids) / (ids - 1) for name, share in shares.items()}


def bytes_per_item(model: Any, n_users: int, n_items: int) -> float | None:
    """The weights that have an axis over the items, and any item-by-item matrix. None if shapes cannot tell."""
    # Some models add a row for a mask token.
    sizes = {n_items, n_items + 1}
    weights = {tensor.data_ptr(): tensor for tensor in model.state_dict().values() if not tensor.is_sparse}
    others = [value for value in model.other_parameter().values() if getattr(value, "shape", ()) == (n_items, n_items)]
    arrays = [tensor for tensor in weights.values() if sizes & {*tensor.shape}] + others
    if n_users in sizes or not arrays:
        return None
    return round(sum(map(_bytes, arrays)) / n_items, 1)


def _bytes(array: Any) -> int:
    if sparse.issparse(array):
        rows = array.tocsr()
        return rows.data.nbytes + rows.indices.nbytes + rows.indptr.nbytes
    return torch.as_tensor(array).nbytes
