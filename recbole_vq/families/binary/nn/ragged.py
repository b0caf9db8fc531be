"""Products of each query with its own list of items, without gathering the items into a [pairs, f] tensor.

Lists lie end to end in `ids` [P]; list q is `ids[offsets[q]:offsets[q + 1]]`. The kernels run on the CPU, and results
return to the device of the inputs.
"""

from typing import Any

import numpy as np
import torch

from recbole_vq.families.binary.kernels.ragged import add_to_items, add_to_queries, fill_dots
from recbole_vq.kernels.threads import over_rows


def as_array(tensor: torch.Tensor) -> np.ndarray:
    """A contiguous CPU array of `tensor`, sharing its memory where it can."""
    return tensor.detach().cpu().contiguous().numpy()


def list_dots(queries: torch.Tensor, items: torch.Tensor, offsets: np.ndarray, ids: np.ndarray) -> torch.Tensor:
    """queries[q] . items[i] for each i in list q. `queries` is [Q, f], `items` is [I, f], and the result is [P]."""
    return _ListDots.apply(queries, items, offsets, ids)


def dot_gradients(
    context: Any, offsets: np.ndarray, ids: np.ndarray, slopes: np.ndarray
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """The gradients of sum(`slopes` * `list_dots`), for an autograd `context` that saved its queries and items."""
    queries, items = context.saved_tensors
    gradients: list[torch.Tensor | None] = [None, None]
    for side, (kernel, own, other) in enumerate(((add_to_queries, queries, items), (add_to_items, items, queries))):
        if context.needs_input_grad[side]:
            out = torch.zeros(own.shape, dtype=own.dtype)
            over_rows(kernel, len(own), offsets, ids, slopes, as_array(other), out.numpy())
            gradients[side] = out.to(own.device)
    return gradients[0], gradients[1]


class _ListDots(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, queries: torch.Tensor, items: torch.Tensor, offsets: np.ndarray, ids: np.ndarray
    ) -> torch.Tensor:
        context.save_for_backward(queries, items)
        context.lists = offsets, ids
        out = torch.empty(len(ids), dtype=queries.dtype)
        over_rows(fill_dots, len(queries), offsets, ids, as_array(queries), as_array(items), out.numpy())
        return out.to(queries.device)

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        offsets, ids = context.lists
        return *dot_gradients(context, offsets, ids, as_array(slopes[0])), None, None
