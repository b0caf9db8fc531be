"""A ranker that was fitted across many logs: which features it reads, its file, and its networks for one log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from recbole_vq.errors import ModelFolderError, SettingsError
from recbole_vq.files import replacing
from recbole_vq.ranker.features import GROUPS
from recbole_vq.ranker.group import group_of
from recbole_vq.ranker.network import RankerNetwork

FILE = "ranker.safetensors"
BUNDLED = "bundled"
_TRANSFERABLE = {name for group in GROUPS.values() for name in group.features if name not in group.log_specific}
"""The features that mean the same in every log and under every model."""
UNREAD_GROUPS = tuple(name for name, group in GROUPS.items() if _TRANSFERABLE.isdisjoint(group.features))


class Traits(NamedTuple):
    """What kind of log and first stage a list comes from. The networks read these beside each candidate's features.

    `timed` is False where times only number each user's events. `targets` is the log of a list's mean number of
    targets, and `density` that of an item's mean number of events. `vectors` is whether the ranker reads a network's
    item vectors.
    """

    text: bool
    timed: bool
    ordered: bool
    trained: bool
    targets: float
    density: float
    vectors: bool

    def shows(self, name: str) -> bool:
        """Whether a pre-trained ranker reads this feature of such a log."""
        of_model = self.trained or self.text
        meaningful = {"words": self.text, "clock": self.timed, "model": of_model, "affinity": of_model and self.vectors}
        return name in _TRANSFERABLE and meaningful.get(group_of(name), True)


TRAIT_NAMES = tuple(f"log.{name}" for name in Traits._fields)


@dataclass(frozen=True)
class PretrainedRanker:
    """A network for each fold, on the features `names`, among which are any of `TRAIT_NAMES`."""

    names: tuple[str, ...]
    folds: Sequence[RankerNetwork]

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """From `BUNDLED`, the model folder that `pretrain` wrote, or the file in it."""
        path = Path(__file__).with_name(FILE) if source == BUNDLED else Path(source)
        if path.is_dir():
            path /= FILE
        try:
            stored = safetensors.numpy.load_file(path)
            names = tuple(stored["names"].tobytes().decode().split())
            parts = [stored[part].astype(np.float32) for part in RankerNetwork._fields]
            ranker = cls(names, [RankerNetwork(*fold) for fold in zip(*parts, strict=True)])
            if not all(np.isfinite(fold(np.zeros((len(names), 1), np.float32))) for fold in ranker.folds):
                raise ValueError("a weight is not a number")
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise SettingsError(
                f"{source} holds no pre-trained ranker ({error}). Name the model folder that "
                f"`pretrain --model=VQRank` wrote, or {BUNDLED}."
            ) from error
        if unknown := [name for name in names if name not in _TRANSFERABLE and name not in TRAIT_NAMES]:
            raise ModelFolderError(
                f"The pre-trained ranker {source} reads features that this release lacks: {', '.join(unknown)}. "
                "Upgrade recbole-vq to the release that made it, or pre-train it again."
            )
        return ranker

    def save(self, path: Path) -> None:
        parts = zip(RankerNetwork._fields, zip(*self.folds, strict=True), strict=True)
        stored = {name: np.stack(of_folds).astype(np.float16) for name, of_folds in parts}
        stored["names"] = np.frombuffer(" ".join(self.names).encode(), dtype=np.uint8)
        with replacing(path) as draft:
            draft.write_bytes(safetensors.numpy.save(stored))

    def features_for(self, traits: Traits) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in TRAIT_NAMES and traits.shows(name))

    def networks_for(self, traits: Traits, names: Sequence[str]) -> list[RankerNetwork]:
        """Networks on the features `names`, in which `traits`, and 0 for each absent feature, are constants."""
        read = {*self.features_for(traits)}
        rows = [row for row, name in enumerate(names) if name in read]
        columns = [self.names.index(names[row]) for row in rows]
        of_traits = dict(zip(TRAIT_NAMES, traits, strict=True))
        constants = np.array([of_traits.get(name, 0) for name in self.names], dtype=np.float32)

        def rearranged(weights: np.ndarray) -> np.ndarray:
            moved = np.zeros((*weights.shape[:-1], len(names)), dtype=np.float32)
            moved[..., rows] = weights[..., columns]
            return moved

        networks = []
        for low, high, linear, inner, bias, outer in self.folds:
            held = constants.clip(low, high)
            held[columns] = 0
            by_feature = map(rearranged, (low, high, linear, inner))
            networks.append(RankerNetwork._make([*by_feature, bias + inner @ held, outer]))
        return networks
