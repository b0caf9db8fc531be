"""The exact softmax over binary codes, and the draws that estimate its gradient. `nn.hamming_softmax` explains both."""

import numpy as np

from recbole_vq.families.binary.kernels.bits import distance_to, scan
from recbole_vq.kernels.jit import kernel

_BLOCK = 32


@kernel
def _list_targets(user: int, targets: tuple, ids: np.ndarray, shares: np.ndarray) -> int:
    """Write the user's target items and their probabilities, and return how many there are."""
    indptr, history, ranked, rank_weights, own_share = targets
    own = indptr[user + 1] - indptr[user]
    taught = 0
    mass = 0.0
    while taught < ranked.shape[1] and ranked[user, taught] >= 0:
        mass += rank_weights[taught]
        taught += 1
    share = own_share if taught else 1.0
    for a in range(own):
        ids[a] = history[indptr[user] + a]
        shares[a] = share / own
    for a in range(taught):
        ids[own + a], shares[own + a] = ranked[user, a], (1 - share) / mass * rank_weights[a]
    return own + taught if own else 0


@kernel(fastmath=True)
def _block_sums(row: np.ndarray, table: np.ndarray, out: np.ndarray) -> float:
    total = 0.0
    for block in range(len(out)):
        mass = np.float32(0)
        for j in range(_BLOCK):
            mass += table[row[np.uint64(block * _BLOCK + j)]]
        out[block] = mass
        total += float(mass)
    return total


@kernel
def loss_and_draws(
    start: int,
    stop: int,
    users: np.ndarray,
    queries: np.ndarray,
    planes: np.ndarray,
    scanned_planes: np.ndarray,
    scanned: np.ndarray,
    slot: np.ndarray,
    stands_for: float,
    targets: tuple,
    bits: int,
    temperature: float,
    phases: np.ndarray,
    losses: np.ndarray,
    ids: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Write each user's loss, and the drawn items with their slopes. For `over_rows`."""
    logit = (1 - 2 * np.arange(bits + 1) / bits) / temperature
    table = np.zeros(bits + 2, np.float32)  # by distance; the last entry takes an item out of the sum
    table[:-1] = np.exp(logit)
    blocks = np.empty(-(-len(scanned) // _BLOCK), np.float32)
    row = np.full(len(blocks) * _BLOCK, bits + 1, np.int16)
    unsigned = row.view(np.uint16)  # spares numba its test for negative indices
    longest = np.diff(targets[0]).max() + targets[2].shape[1]
    listed = np.empty(longest, np.int64)
    shares = np.empty(longest)
    errors = np.empty(longest)
    draws = ids.shape[1]

    for q in range(start, stop):
        count = _list_targets(users[q], targets, listed, shares)
        if count == 0:
            continue
        query = queries[q]
        scan(query, scanned_planes, row[: len(scanned)])
        partition = aimed = 0.0
        for a in range(count):
            distance = distance_to(query, planes, listed[a])
            errors[a] = table[distance]
            partition += table[distance]
            aimed += shares[a] * logit[distance]
            if slot[listed[a]] >= 0:
                row[slot[listed[a]]] = bits + 1
        rest = stands_for * _block_sums(unsigned, table, blocks)
        partition += rest
        losses[q] = np.log(partition) - aimed

        # Systematic sampling: lay the |softmax - target| end to end and take the items under evenly spaced marks.
        total = rest / partition
        for a in range(count):
            errors[a] = errors[a] / partition - shares[a]
            total += abs(errors[a])
        spacing = total / draws
        slope = spacing / (bits * temperature)
        mark = phases[q] * spacing
        reached = 0.0
        drawn = 0
        for a in range(count):
            reached += abs(errors[a])
            if reached > mark and drawn < draws:
                hits = int((reached - mark) / spacing) + 1
                mark += hits * spacing
                ids[q, drawn], slopes[q, drawn] = listed[a], hits * slope * np.sign(errors[a])
                drawn += 1
        unit = stands_for / partition
        for block in range(len(blocks)):
            end = reached + unit * blocks[block]
            j = block * _BLOCK
            while mark < end and j < min((block + 1) * _BLOCK, len(scanned)) and drawn < draws:
                reached += unit * table[unsigned[j]]
                if reached > mark:
                    hits = int((reached - mark) / spacing) + 1
                    mark += hits * spacing
                    ids[q, drawn] = scanned[j]
                    slopes[q, drawn] = hits * slope
                    drawn += 1
                j += 1
            reached = end
