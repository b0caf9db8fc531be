"""Lists for many users, histories or items, as tables that are made on demand."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.asking import ByName, Options, requests_for
from recbole_vq.serving.batches import Asked, Columns, made_here
from recbole_vq.serving.catalogue import Finder, Ids
from recbole_vq.serving.served import Served


def tables(
    served: Served,
    options: Options,
    unknown: str,
    *,
    users: Ids | None = None,
    history: ByName | None = None,
    similar_to: Ids | None = None,
    all_users: bool = False,
    scheduler: str | None = None,
) -> Iterator[Columns]:
    """At least one table, and never a large one. The arguments are checked before the first is asked for."""
    if (similar_to is not None) + (users is not None or history is not None) + all_users != 1:
        raise SettingsError("Give exactly one of history, users and similar_to, or users with a history on top.")
    finder, state = Finder(unknown), served.state
    with served.lock:
        lists = options.lists(served, finder)
        if similar_to is not None:
            if isinstance(options.deny, Mapping):
                raise SettingsError("deny names users, but similar items belong to none. Pass its items as a list.")
            items = finder.find(state.items, similar_to, "similar_to")
            ids = [state.items.ids[item] for item in items.tolist()]
            asked = Asked(items, [""] * len(ids), ids)
        else:
            numbers = None if users is None else finder.find(state.users, users, "users")
            numbers = np.arange(len(state.users)) if all_users else numbers
            names, requests = requests_for(served, finder, numbers, history, options.deny)
            asked = Asked(requests, names)
    if scheduler is None:
        return made_here(lists, asked)
    if find_spec("distributed") is None:
        raise SettingsError(
            'scheduler needs Dask. Install the extra: pip install ".[dask]" in the folder of recbole-vq.'
        )
    from recbole_vq.serving.cluster import made_on_cluster

    return made_on_cluster(lists, asked, scheduler)
