"""The ways in which two items can be alike: in text, in an attribute, and in who chose them.

Each is a sparse matrix with a row per item, of length 1, so that a product of rows is a cosine. The row of an item of
which nothing is known is empty.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from recbole_vq.codes.words import words_of
from recbole_vq.corpus.attributes import AttributeType, seconds_of, values_in
from recbole_vq.corpus.corpus import Corpus

TEXT = "text"
BEHAVIOUR = "behaviour"
_QUANTILES = np.linspace(0.1, 0.9, 9)


def aspects_of(corpus: Corpus) -> dict[str, sparse.csr_array]:
    """By name, those that the corpus has."""
    items = corpus.items
    aspects = {TEXT: _words(items.texts)}
    for name, column in items.attributes.items():
        label = f"{name} (attribute)" if name in (TEXT, BEHAVIOUR) else name
        aspects[label] = _incidence(_values(column, items.attribute_types[name]))
    events = corpus.events.liked()
    had = np.ones(len(events), dtype=bool)
    aspects[BEHAVIOUR] = sparse.csr_array((had, (events.items, events.users)), (len(items), len(corpus.user_ids)))
    return {name: _unit_rows(matrix) for name, matrix in aspects.items() if matrix.nnz}


def _words(texts: Sequence[str]) -> sparse.csr_array:
    """Words weighted by inverse document frequency. No encoder is asked, as it would favour the codes that it made."""
    words = _incidence([sorted(words_of(text)) for text in texts])
    rarity = np.log((1 + len(texts)) / words.sum(axis=0))
    return sparse.csr_array((rarity[words.indices], words.indices, words.indptr), words.shape)


def _values(column: np.ndarray, kind: AttributeType) -> list[Iterable[object]]:
    """Each item's values. A number's or a date's is the tenth of the catalogue that it falls in."""
    if kind == "list":
        return [*map(values_in, column)]
    if kind not in ("number", "date"):
        return [[value] if value else [] for value in column]
    numbers = seconds_of(column) if kind == "date" else column
    is_known = ~np.isnan(numbers)
    edges = np.quantile(numbers[is_known], _QUANTILES) if is_known.any() else []
    return [[tenth] if known else [] for tenth, known in zip(np.searchsorted(edges, numbers), is_known, strict=True)]


def _incidence(values: Sequence[Iterable[object]]) -> sparse.csr_array:
    """[items, distinct values] of bool."""
    cells = pd.Series([[*own] for own in values], dtype=object).explode().dropna()
    columns, distinct = pd.factorize(cells)
    return sparse.csr_array((np.ones(len(cells), dtype=bool), (cells.index, columns)), (len(values), len(distinct)))


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix = matrix.astype(np.float64)
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix
