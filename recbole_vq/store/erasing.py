"""Taking users out of a folder's content."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recbole_vq.store.content import ModelFolder
from recbole_vq.store.names import name_number


def user_number(user: str) -> int:
    """All that is kept of an erased user's id. Another export may spell it with or without a ".0"."""
    bare = user.removesuffix(".0")
    return name_number(bare if bare.isdigit() else user)


def erased(content: ModelFolder, until: Mapping[int, float], *, whole: bool = False) -> ModelFolder:
    """Without each user's events up to their time in `until`, which holds users by their `user_number`.

    An event with no time goes too, and with `whole` every event does. A user who has none left loses their id and
    their rows of the model's arrays.
    """
    events, later = content.events, content.later
    limits = np.array([until.get(user_number(user), np.nan) for user in content.user_ids])
    trained = len(events) - len(later.times)
    times = events.times if events.times is not None else np.append(np.full(trained, np.nan), later.times)
    named = ~np.isnan(limits)
    kept = ~named[events.users] | ((times > limits[events.users]) & (not whole))
    staying = ~named
    staying[events.users[kept]] = True

    left = events.take(kept)
    left = replace(left, users=(staying.cumsum(dtype=np.int32) - 1)[left.users])
    arrays = dict(content.arrays)
    if "users" in arrays:
        arrays["users"] = {name: array[staying[: len(array)]] for name, array in arrays["users"].items()}
    record = later.erasures()
    record |= {user: max(time, record.get(user, time)) for user, time in until.items()}
    later = replace(
        later,
        times=later.times[kept[trained:]],
        erased_users=np.array([*record], dtype=np.int64),
        erased_until=np.array([*record.values()], dtype=np.float64),
    )
    user_ids = [user for user, stays in zip(content.user_ids, staying.tolist(), strict=True) if stays]
    return replace(content, user_ids=user_ids, events=left, arrays=arrays, later=later, changed=True)
