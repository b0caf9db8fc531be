"""Lists from several logs as one set, to pre-train a ranker on."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.pretrained import TRAIT_NAMES, Traits

_HIDING = 0.25
"""The share of a log's lists in which each of `_HIDDEN` is hidden."""
_HIDDEN = ("text", "timed", "vectors")


def pooled(sources: Sequence[tuple[TrainingLists, Traits]], seed: int) -> TrainingLists:
    """Some lists lose their log's text, times or item vectors, so that those vary apart from all else about a log."""
    names = sorted({name for lists, traits in sources for name in lists.names if traits.shows(name)})
    candidates = sum(len(lists.wanted) for lists, _ in sources)
    features = np.zeros((candidates, len(names) + len(TRAIT_NAMES)), np.float16)
    random = np.random.default_rng(seed)
    start = 0
    for lists, traits in sources:
        block = features[start : start + len(lists.wanted)]
        start += len(block)
        for column, name in enumerate(lists.names):
            if traits.shows(name):
                block[:, names.index(name)] = lists.features[:, column]
        hides = random.random((len(lists.lengths), len(_HIDDEN))) < _HIDING
        for pattern in np.unique(hides, axis=0):
            rows = np.flatnonzero((hides == pattern).all(1).repeat(lists.lengths))
            shown = traits._replace(**dict.fromkeys(compress(_HIDDEN, pattern), False))
            hidden = np.flatnonzero([not shown.shows(name) for name in names])
            block[np.ix_(rows, hidden)] = 0
            block[rows, len(names) :] = shown
    per_list = ((lists.wanted, lists.lengths, lists.targets, lists.users) for lists, _ in sources)
    wanted, lengths, targets, users = (np.concatenate(part) for part in zip(*per_list, strict=True))
    return TrainingLists.of((*names, *TRAIT_NAMES), features, wanted, lengths, targets, users)
