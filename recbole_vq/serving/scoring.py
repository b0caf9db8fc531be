"""From a folder's content to the scorer that serves it."""

from recbole_vq.families.materials import Materials
from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.families.scorer import Scorer
from recbole_vq.ranker.stage import checked_spec, with_ranker
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.state import State


def materials_in(content: ModelFolder) -> Materials:
    """Checked by their family."""
    return checked(current_materials(State(content)))


def current_materials(state: State) -> Materials:
    info = state.info
    items = state.described_items()
    return Materials(info["kind"], info["model"], info["settings"], state.arrays, items, state.tie_order, state.log)


def checked(materials: Materials) -> Materials:
    family_of(materials.family).check(materials)
    checked_spec(materials)
    return materials


def full_scorer(materials: Materials) -> Scorer:
    """The model's scorer, under the ranker if the run fitted one."""
    return with_ranker(build_scorer(materials), materials)
