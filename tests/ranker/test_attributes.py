"""What the ranker reads of a list of values and of a date, against plain formulas."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
from ranker.test_features import ITEMS, made, queries

from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.matrix import as_matrix, describe


def test_shared_values_and_later_dates():
    random = np.random.default_rng(0)
    genres = [set(random.choice(list("abcde"), random.integers(4))) for _ in range(ITEMS)]
    days = np.where(random.random(ITEMS) < 0.2, np.nan, random.integers(3000, size=ITEMS))
    columns = {
        "genres": ["|".join(sorted(own)) for own in genres],
        "published": ["" if np.isnan(day) else str(date(2015, 1, 1) + timedelta(days=day)) for day in days],
    }
    _, inputs, spec = made(full=True)
    items = replace(inputs.items, attributes={name: np.array(cells, dtype=object) for name, cells in columns.items()})
    counters = Counters(replace(inputs, items=items), spec.model_copy(update={"attributes": tuple(columns)}))
    for query in queries(inputs.log):
        evidence = Evidence(counters, query)
        latest = evidence.latest
        found = describe(evidence, np.arange(ITEMS))
        shared, later = as_matrix(found, ("attributes.shared.genres", "attributes.later.published"))
        overlaps = np.array([[len(own & genres[item]) / max(len(own), 1) for item in latest] for own in genres])
        np.testing.assert_allclose(shared, overlaps @ evidence.faded_means[2][: len(latest)], atol=1e-5)
        months = (days - np.nanmean(days[latest])) / 30
        np.testing.assert_allclose(later, np.nan_to_num(np.arcsinh(months)), atol=1e-5)
