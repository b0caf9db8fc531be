"""Examples of filters for /docs and OpenAPI, made of the served model's own attributes so that they work as shown."""

import copy
from typing import Any

import numpy as np

from recbole_vq.corpus.attributes import is_missing, values_in
from recbole_vq.serving.served import Served


def with_examples(described: dict[str, Any], served: Served) -> dict[str, Any]:
    """A copy of the OpenAPI description. A model without attributes gets no example of a filter."""
    described = copy.deepcopy(described)
    with served.lock:
        where = _a_filter(served)
    if where:
        fields = described["components"]["schemas"]["Question"]["properties"]
        fields["where"]["examples"] = [where]
        fields["where_not"]["examples"] = [where]
        fields["boost"]["examples"] = [[{"where": where, "by": 2}]]
        fields["at_most_per"]["examples"] = [dict.fromkeys(where, 2)]
    return described


def _a_filter(served: Served) -> dict[str, Any]:
    """One that an item on offer passes."""
    state = served.state
    for name, column in state.attributes.items():
        cells = (column[item] for item in np.flatnonzero(state.offered))
        cell = next((cell for cell in cells if not is_missing(cell)), None)
        if cell is None:
            continue
        kind = state.attribute_types[name]
        if kind == "number":
            return {name: [None, float(cell)]}
        if kind == "date":
            return {name: [cell, None]}
        return {name: values_in(cell)[0] if kind == "list" else cell}
    return {}
