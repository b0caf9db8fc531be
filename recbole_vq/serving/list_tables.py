"""Lists for many users, histories or items, as tables that are made on demand."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.serving.batches import Asked, Columns, made_here
from recbole_vq.serving.ids import Finder, Ids
from recbole_vq.serving.lists import ListMaker
from recbole_vq.serving.options import apply_options, prepared_options
from recbole_vq.serving.options.option import Call, Subject
from recbole_vq.serving.requests import Histories, requests_for
from recbole_vq.serving.served import Served


def list_tables(
    served: Served,
    options: Mapping[str, Any],
    unknown: str,
    *,
    users: Ids | None = None,
    history: Histories | None = None,
    similar_to: Ids | None = None,
    all_users: bool = False,
    scheduler: str | None = None,
) -> Iterator[Columns]:
    """At least one table, and never a large one. The arguments are checked before the first is asked for."""
    options = prepared_options(options, served)
    if history is None and users is None and similar_to is None and not all_users:
        history = _visitors(options)
    subjects = [similar_to is not None, users is not None or history is not None, all_users]
    if sum(subjects) != 1:
        raise SettingsError(
            "Give exactly one of history, users and similar_to, or users with a history on top. "
            "A cart or a query needs none of them."
        )
    finder = Finder(unknown)
    state = served.state
    with served.lock:
        if similar_to is None:
            numbers = None
            if all_users:
                numbers = state.user_numbers()
            elif users is not None:
                numbers = finder.find(state.users, users, "users")
            names, requests = requests_for(served, finder, numbers, history)
            is_named = numbers is not None or isinstance(history, Mapping)
            subject = Subject.NAMES if is_named else Subject.HISTORY
            call = Call(served, finder, options, subject, requests, names)
            apply_options(call)
            asked = Asked(call.requests, names)
        else:
            call = Call(served, finder, options, Subject.SIMILAR_ITEMS)
            apply_options(call)
            items = finder.find(state.items, similar_to, "similar_to")
            ids = [state.items.ids[item] for item in items.tolist()]
            asked = Asked(items, [""] * len(ids), ids)
    return _made(ListMaker(served, call.rules), asked, scheduler)


def _visitors(options: Mapping[str, Any]) -> Histories | None:
    """A cart or a query is enough to ask for a list: that of a visitor with no history, or of one for each cart."""
    if isinstance(options.get("cart"), Mapping):
        return dict.fromkeys(options["cart"], ())
    return () if options.keys() & {"cart", "query"} else None


def _made(maker: ListMaker, asked: Asked, scheduler: str | None) -> Iterator[Columns]:
    if scheduler is None:
        return made_here(maker, asked)
    if find_spec("distributed") is None:
        raise SettingsError(
            'scheduler needs Dask. Install the extra: pip install ".[dask]" in the folder of recbole-vq.'
        )
    from recbole_vq.serving.cluster import made_on_cluster

    return made_on_cluster(maker, asked, scheduler)
