from recbole_vq.schema.events import Events
from recbole_vq.store.state import State


def fitted(state: State, events: Events) -> Events:
    return state.with_own_columns(events)
