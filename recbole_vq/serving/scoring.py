"""From a folder's content to the scorer that serves it."""

from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.ranker.stage import checked_spec, with_ranker
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.state import State


def inputs_in(content: ModelFolder) -> ScorerInputs:
    """Checked by their family."""
    return checked(current_inputs(State(content)))


def current_inputs(state: State) -> ScorerInputs:
    info = state.info
    items = state.described_items()
    return ScorerInputs(info["kind"], info["model"], info["settings"], state.arrays, items, state.tie_order, state.log)


def checked(inputs: ScorerInputs) -> ScorerInputs:
    family_of(inputs.family).check(inputs)
    checked_spec(inputs)
    return inputs


def full_scorer(inputs: ScorerInputs) -> Scorer:
    """The model's scorer, under the ranker if the run fitted one."""
    return with_ranker(build_scorer(inputs), inputs)
