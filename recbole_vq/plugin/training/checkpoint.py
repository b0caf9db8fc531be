"""Checkpoints that hold only tensors and plain values, so that loading one runs no code."""

import pickle
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from recbole_vq.errors import DataError
from recbole_vq.files import replacing


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    # Given a path, torch reports a full disk as a RuntimeError with no cause.
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:
            # Its clean-up after a failed write fails too, and hides the first error.
            raise (error.__context__ or error) from None


def load_checkpoint(path: Path, device: torch.device) -> dict[str, Any]:
    try:
        return torch.load(path, map_location=device, weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise DataError(f"{path} is damaged, or is no checkpoint of recbole-vq. Train again.") from error


def model_state(model: Any) -> dict[str, Any]:
    """The weights, and RecBole's `other_parameter` but for modules, whose weights are already among them."""
    others = {name: value for name, value in model.other_parameter().items() if not isinstance(value, torch.nn.Module)}
    return {"state_dict": model.state_dict(), "other_tensors": {name: _plain(value) for name, value in others.items()}}


def load_model_state(model: Any, state: dict[str, Any]) -> None:
    try:
        model.load_state_dict(state["state_dict"])
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise DataError(
            f"The checkpoint is of a model with other weights. {reason} Train again, with --overwrite=True."
        ) from error
    model.load_other_parameter({name: _restored(value) for name, value in state["other_tensors"].items()})


def random_state() -> dict[str, Any]:
    kind, keys, *rest = np.random.get_state(legacy=True)
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
    }


def load_random_state(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"].cpu())
    # The run may have begun on a machine with more GPUs.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    torch.cuda.set_rng_state_all([part.cpu() for part in state["cuda"][:count]])


def _plain(value: Any) -> Any:
    if sparse.issparse(value):
        matrix = value.tocsr()
        parts = [torch.from_numpy(part) for part in (matrix.data, matrix.indices, matrix.indptr)]
        return {"sparse": value.format, "parts": parts, "shape": tuple(map(int, matrix.shape))}
    if isinstance(value, np.ndarray):
        return {"matrix" if isinstance(value, np.matrix) else "array": torch.from_numpy(np.asarray(value))}
    return value


def _restored(value: Any) -> Any:
    match value:
        case {"sparse": form, "parts": parts, "shape": shape}:
            return sparse.csr_matrix(tuple(part.cpu().numpy() for part in parts), shape).asformat(form)
        case {"array": array}:
            return array.cpu().numpy()
        case {"matrix": array}:
            return np.asmatrix(array.cpu().numpy())
    return value
