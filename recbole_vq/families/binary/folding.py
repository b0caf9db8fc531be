"""A code for a history that training never saw, learned on the spot as DLPRPlus learns its users' codes.

The log's nearest users say which items should come first, and bits are flipped for as long as that brings the softmax
of the code's scores nearer to that list. Every step has a bound, so the cost does not grow with the log.
"""

import numpy as np

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.families.binary.bit_index import BitIndex
from recbole_vq.families.binary.kernels.neighbours import latest_items, subtract_fit, users_in
from recbole_vq.families.counts.people import people_in
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.search.index import Shifts
from recbole_vq.families.search.ranks import top_k
from recbole_vq.store.log import EventLog

_LATEST_ITEMS = 128
_USERS_PER_ITEM = 256
_EVENTS_PER_USER = 256
_NEIGHBOURS = 100
_PENALTY = 4.0

_TAUGHT_ITEMS = 50
_RANK_DECAY = 1.3
_RIVALS = 256
_TEMPERATURE = 0.055
"""At 64 bits. Half of training's, since only the top of the list matters here."""
_MOST_FLIPS = 64


def taught_items(log: EventLog, history: np.ndarray, user: int, limit: int, *, repeats: bool) -> np.ndarray:
    """The best items below `limit`, best first, by EASE on the nearest other users.

    EASE's weights need not be stored: its scores are also the ridge regression of a history on the users' rows.
    The history's own items come first, the most frequent ahead, if there are `repeats`, and else not at all.
    """

    def damped(counts: np.ndarray) -> np.ndarray:
        """To the power -1/4, which stops bestsellers and heavy users from making everything alike."""
        return 1 / np.sqrt(np.sqrt(np.maximum(counts, 1).astype(np.float32)))

    people = people_in(log)
    latest = history[::-1][np.sort(np.unique(history[::-1], return_index=True)[1])[:_LATEST_ITEMS]]
    entries, firsts = log.view(Reader).newest(latest.astype(np.int64), _USERS_PER_ITEM, by_people=True)
    sizes = np.minimum(people.of_item[latest], _USERS_PER_ITEM)
    users, places = np.unique(users_in(entries, firsts, sizes), return_inverse=True)
    shared = np.bincount(places, (damped(people.of_item[latest]) ** 2).repeat(sizes))
    overlaps = shared * damped(people.items_of_user[users]) * (users != user)
    nearest = top_k(overlaps, _NEIGHBOURS, users)
    neighbours = users[nearest[overlaps[nearest] > 0]]

    starts, items = latest_items(log.nodes, people.marks, log.last_of_user[neighbours], _EVENTS_PER_USER)
    values = damped(people.items_of_user[neighbours]).repeat(np.diff(starts)) * damped(people.of_item[items])
    rest = np.zeros(len(log.item_counts), dtype=np.float32)
    own, times = np.unique(history, return_counts=True)
    rest[own] = damped(people.of_item[own])
    subtract_fit(starts, items, values, _PENALTY, rest)
    # What is left unexplained is the least for the items that the neighbours share.
    favourites = own[np.lexsort((rest[own], -times))] if repeats else own[:0]
    rest[own] = 0
    items = _distinct(items[(rest[items] < 0) & (items < limit)])
    # Half of the damping is undone, as in `kernels.teacher`.
    scores = -rest[items] / np.sqrt(damped(people.of_item[items]))
    return np.append(favourites, items[top_k(scores, _TAUGHT_ITEMS, items)])[:_TAUGHT_ITEMS]


class CodeLearner:
    """`sample` stands for the bulk of the catalogue."""

    def __init__(self, index: BitIndex, shares: np.ndarray, sample: np.ndarray) -> None:
        self._index, self._mean, self._sample = index, 2 * shares - 1, sample
        self._everything = np.ones(len(index), dtype=bool)
        bits = len(shares)
        # The scores of longer codes lie closer together.
        self._sharpness = 1 / (bits * _TEMPERATURE * (64 / bits) ** (1 / 3))

    def learn(self, taught: np.ndarray, history: np.ndarray) -> np.ndarray:
        """uint8 [f/8], from `taught_items`, of which there is at least one, and the history."""
        weights = np.arange(1, len(taught) + 1) ** -_RANK_DECAY
        goal = weights @ self._signs(taught) / weights.sum()
        start = pack(goal - self._mean)
        rivals = self._index.search(start[None], _RIVALS, allowed=self._everything, shifts=Shifts.none(1)).items[0]
        # The history's other items may stand where they like: they are hidden, or welcome.
        near = _distinct(np.append(rivals[~np.isin(rivals, history)], taught))
        far = self._sample[~np.isin(self._sample, np.append(near, history))]
        stands_for = np.ones(len(near) + len(far))
        stands_for[len(near) :] = (len(self._index) - len(near)) / max(len(far), 1)
        signs = self._signs(np.concatenate([near, far]))
        return pack(best_flips(unpack(start), goal, signs, stands_for, self._sharpness))

    def _signs(self, items: np.ndarray) -> np.ndarray:
        return unpack(self._index.codes(items))


def best_flips(
    code: np.ndarray, goal: np.ndarray, signs: np.ndarray, counts: np.ndarray, sharpness: float
) -> np.ndarray:
    """Raise c · code · goal - log Σ_i counts_i exp(c · code · signs_i), for c = `sharpness`, by the best flip in turn.

    `code` [f] and `signs` [items, f] are ±1. A flip scales each item's term by one of two factors, so the share of
    the sum that agrees with each bit gives every flip's exact gain.
    """
    code, logits = code.copy(), sharpness * (signs @ code)
    masses = (counts * np.exp(logits - logits.max())).astype(np.float32)
    lost, won = np.exp([-2 * sharpness, 2 * sharpness]).astype(np.float32)
    for _ in range(_MOST_FLIPS):
        masses /= masses.sum()
        agreeing = (1 + code * (masses @ signs)) / 2
        gains = -2 * sharpness * code * goal - np.log(agreeing * lost + (1 - agreeing) * won)
        bit = gains.argmax()
        if gains[bit] < 1e-5:
            break
        masses *= np.where(signs[:, bit] == code[bit], lost, won)
        code[bit] = -code[bit]
    return code


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` hashes them, which takes several times as long."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=-1) != 0]
