"""What a table of codes is like: how its positions are used, which items collide, and what shared codes mean."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats

from recbole_vq.codes.quantiser import CENTROIDS
from recbole_vq.codes.tables import position_name, tokens_of

ANY_PAIR = "nothing (any pair)"
WHOLE_CODE = "the whole code"
_LONGEST_PREFIX = 4
_GROUPS_SHOWN = 10
_ITEMS_SHOWN = 3
_TOKENS_SHOWN = 4


@dataclass(frozen=True)
class CodeReport:
    """
    Attributes:
        counts: [positions, 256]: how many items have each code.
        positions: A row per position: the codes `used`, their `entropy_bits`, and the `largest_share` of the items.
        collisions: A row per item whose whole code is another's too, the largest `group` first.
        likeness: A row for each thing that two items may share: nothing, one position's code, the first few, or
            all. It has the number of such `pairs`, and their mean cosine in each aspect.
    """

    counts: np.ndarray
    positions: pd.DataFrame
    collisions: pd.DataFrame
    likeness: pd.DataFrame

    @property
    def lifts(self) -> pd.DataFrame:
        """`likeness` as a multiple of any pair's."""
        cosines = self.likeness.iloc[:, 1:]
        return cosines.drop(index=ANY_PAIR) / cosines.loc[ANY_PAIR].replace(0, np.nan)

    def text(self) -> str:
        """What `recbole-vq codes` prints."""
        items = int(self.counts[0].sum())
        distinct = items - len(self.collisions) + self.collisions["group"].nunique()
        summary = f"{items:,} items, {len(self.counts)} positions, {distinct:,} distinct codes"
        formats = {"entropy_bits": "{:.2f}".format, "largest_share": "{:.1%}".format}
        use = self.positions.reset_index().to_string(index=False, formatters=formats)
        return "\n\n".join([summary, use, self._collisions_text(), self._likeness_text()])

    def _collisions_text(self) -> str:
        groups = self.collisions.groupby("group")
        if not groups.ngroups:
            return "No two items have the same code."
        lines = [f"{len(self.collisions):,} items share their whole code with another, in {groups.ngroups:,} groups."]
        for _, group in self.collisions[self.collisions["group"] < _GROUPS_SHOWN].groupby("group"):
            tokens = group["code"].iloc[0].split()
            ending = "..." if len(tokens) > _TOKENS_SHOWN else ""
            lines.append(f"  {''.join(tokens[:_TOKENS_SHOWN])}{ending}: {len(group):,} items")
            for item, text in group[["item_id", "text"]].head(_ITEMS_SHOWN).to_numpy():
                lines.append("    " + "".join(filter(str.isprintable, f"{item}  {text:.90}")).rstrip())
        return "\n".join(lines)

    def _likeness_text(self) -> str:
        lifts = self.lifts
        if lifts.columns.empty:
            return "To see whether codes follow text, attributes and behaviour, name the data set with --dataset."
        table = self.likeness.iloc[:, 1:].map("{:.4f}".format, na_action="ignore")
        table += lifts.map(" ({:,.1f}x)".format, na_action="ignore").reindex(table.index).fillna("")
        table.insert(0, "pairs", self.likeness.iloc[:, 0].map("{:,}".format), allow_duplicates=True)
        heading = "Mean cosine of two items by what they share, and as a multiple of any pair's:"
        return f"{heading}\n{table.rename_axis(None).to_string(na_rep='-')}"


def report_on(
    codes: np.ndarray, ids: list[str], texts: list[str], aspects: Mapping[str, sparse.csr_array]
) -> CodeReport:
    """All arguments have a row per item. `aspects` are as `aspects_of` makes them."""
    counts = np.stack([np.bincount(column, minlength=CENTROIDS) for column in codes.T])
    positions = pd.DataFrame(
        {
            "used": np.count_nonzero(counts, axis=1),
            "entropy_bits": stats.entropy(counts, base=2, axis=1),
            "largest_share": counts.max(1) / len(codes),
        },
        index=pd.Index([*map(position_name, range(len(counts)))], name="position"),
    )
    groupings = _groupings(codes)
    rows = [
        [_pairs_within(groups), *(_mean_cosine(groups, vectors) for vectors in aspects.values())]
        for groups in groupings.values()
    ]
    likeness = pd.DataFrame(rows, pd.Index([*groupings], name="sharing"), ["pairs", *aspects])
    return CodeReport(counts, positions, _collisions(codes, groupings[WHOLE_CODE], ids, texts), likeness)


def _groupings(codes: np.ndarray) -> dict[str, np.ndarray]:
    """By what its members share, each item's group."""
    groupings = {ANY_PAIR: np.zeros(len(codes), dtype=np.int64)}
    groupings |= {position_name(position): column.astype(np.int64) for position, column in enumerate(codes.T)}
    prefixes = groupings[ANY_PAIR]
    for length, column in enumerate(codes.T, 1):
        prefixes = pd.factorize(prefixes * CENTROIDS + column)[0]
        if 1 < length <= _LONGEST_PREFIX and length < codes.shape[1]:
            groupings[f"the first {length}"] = prefixes
    return groupings | {WHOLE_CODE: prefixes}


def _pairs_within(groups: np.ndarray) -> int:
    sizes = np.bincount(groups)
    return int(sizes @ (sizes - 1)) // 2


def _mean_cosine(groups: np.ndarray, vectors: sparse.csr_array) -> float:
    """Over all pairs within a group, of items that have a vector. No pair is visited.

    The squared length of a group's sum is each item's 1, plus twice the cosine of each pair.
    """
    known = np.flatnonzero(np.diff(vectors.indptr))
    pairs = _pairs_within(groups[known])
    if not pairs:
        return np.nan
    members = sparse.csr_array((np.ones(len(known)), (groups[known], known)), (groups.max() + 1, len(groups)))
    doubled = np.square((members @ vectors).data).sum() - len(known)
    return max(0.0, round(doubled, 6)) / (2 * pairs)


def _collisions(codes: np.ndarray, groups: np.ndarray, ids: list[str], texts: list[str]) -> pd.DataFrame:
    sizes = np.bincount(groups)[groups]
    items = np.lexsort((groups, -sizes))[: np.count_nonzero(sizes > 1)].tolist()
    return pd.DataFrame(
        {
            "group": pd.factorize(groups[items])[0],
            "item_id": [ids[item] for item in items],
            "text": [texts[item] for item in items],
            "code": [" ".join(tokens_of(codes[item].tolist())) for item in items],
        }
    )
