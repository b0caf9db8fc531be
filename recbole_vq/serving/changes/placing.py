"""Putting a version together with a corpus, which may have changed since the version last saw it."""

import logging
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.erasure import newer_erasures
from recbole_vq.corpus.merge import merge
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.visitors import with_sign_ins
from recbole_vq.families.learned import encoded_rows
from recbole_vq.families.registry import family_of
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.ids import some
from recbole_vq.serving.scoring import checked
from recbole_vq.store.content import ModelFolder, Version, with_new_ties
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)


def placed(version: Version, corpus: Corpus, donor: Version | None = None) -> ModelFolder:
    """`corpus` under the version's numbers, and the version with a code for each item that is new to it.

    The vectors that came with added items are not stored. A version that reads no text gets them from the codes
    of `donor`, the version that was in service when they came.
    """
    corpus = with_sign_ins(corpus, corpus.sign_ins)
    corpus = _with_ids_of(version, corpus).led_by(version.user_ids, version.item_ids)
    info, items = version.info, corpus.items
    ties = with_new_ties(version.tie_order, len(items) - len(version.item_ids), info["settings"]["seed"])
    no_events = EventLog(corpus.events.take(slice(0)), len(corpus.user_ids), len(items))
    inputs = ScorerInputs(info["kind"], info["model"], info["settings"], version.arrays, items, ties, no_events)
    family = family_of(info["kind"])
    checked(inputs)

    arrays = version.arrays
    if width := family.text_width(arrays):
        numbers, vectors = _from_text(version, corpus) if info["text_encoder"] else _from_codes(version, corpus, donor)
        if len(numbers) and vectors is not None and vectors.shape[1] == width:
            arrays = family.with_items(inputs, numbers, vectors, [items.texts[item] for item in numbers])
        elif len(numbers):
            ids = some([items.ids[item] for item in numbers])
            logger.warning(f"This version cannot take over the codes of {ids}. Add them again with their vectors.")
    return ModelFolder(corpus, Version.of(corpus, info, arrays, ties))


def merged_content(base: ModelFolder, other: ModelFolder) -> ModelFolder:
    """The version and the export of `base`, with all that was done to `other` after its own export."""
    corpus = merge(base.corpus, other.corpus)
    erasures = newer_erasures(corpus.erasures, base.corpus.erasures)
    return placed(base.version.without_users(erasures), corpus, other.version)


def unseen_texts(version: Version, ids: list[str], texts: list[str]) -> dict[int, str]:
    """By their places, the `texts` of those items that the version lacks, or knows by another text."""
    seen = dict(zip(version.item_ids, version.item_texts, strict=True))
    return {place: text for place, text in enumerate(texts) if text and text != seen.get(ids[place])}


def _with_ids_of(version: Version, corpus: Corpus) -> Corpus:
    """An id of the version that the corpus lacks, or spells otherwise, joins it with no event."""
    if corpus.user_ids[: len(version.user_ids)] != version.user_ids:
        corpus = replace(corpus, user_ids=[*dict.fromkeys(corpus.user_ids + version.user_ids)])
    if corpus.items.ids[: len(version.item_ids)] != version.item_ids:
        known = set(corpus.items.ids)
        lacking = [item for item in version.item_ids if item not in known]
        retired = np.append(corpus.retired, np.zeros(len(lacking), dtype=bool))
        corpus = replace(corpus, items=corpus.items.extended(lacking), retired=retired)
    return corpus


def _from_text(version: Version, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None]:
    unseen = unseen_texts(version, corpus.items.ids, corpus.items.texts)
    texts = [*unseen.values()]
    return np.fromiter(unseen, np.int64), text_vectors(version.info, texts, texts, width=0) if texts else None


def _from_codes(version: Version, corpus: Corpus, donor: Version | None) -> tuple[np.ndarray, np.ndarray | None]:
    if donor is None or not (family := family_of(donor.info["kind"])).text_width(donor.arrays):
        return np.zeros(0, dtype=np.int64), None
    known = len(version.item_ids)
    edited = sorted(item for item, edit in corpus.edits.items() if item >= known or edit.time > version.edits_until)
    stored = donor.arrays["items"]
    has_code = np.append(encoded_rows(stored, len(stored["training_counts"])), False)
    rows = Names("item", donor.item_ids).numbers([corpus.items.ids[item] for item in edited])
    usable = has_code[np.where(rows < len(has_code), rows, -1)]
    vectors = None if donor.info["text_encoder"] else family.text_vectors_of(donor.arrays, rows[usable])
    return np.array(edited, dtype=np.int64)[usable], vectors
