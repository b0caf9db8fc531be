"""Making a seed fix the result on a GPU too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def deterministic(config: Any) -> Iterator[None]:
    """Within this, torch uses deterministic CUDA kernels if `reproducibility` is on.

    RecBole's `init_seed` asks that only of cuDNN. But `index_add`, and the gradients of `gather` and `index_select`,
    also add in whatever order their threads arrive.
    """
    chosen_by_the_user = torch.are_deterministic_algorithms_enabled()
    if config["device"].type != "cuda" or not config["reproducibility"] or chosen_by_the_user:
        yield
        return
    # Some releases of torch take cuBLAS for deterministic only with a workspace of a fixed size.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # A model with an operation that has no deterministic kernel still trains, and torch names the operation.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        # Under `warn_only`, fused attention keeps its nondeterministic backward pass.
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.use_deterministic_algorithms(False)
