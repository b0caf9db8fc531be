"""Adding and retiring items, and erasing users."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from recbole_vq.corpus.erasure import Erasures, erase, user_number
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.readers.text import tidy
from recbole_vq.errors import DataError, ModelFolderError, SettingsError
from recbole_vq.serving.changes.attribute_values import ItemAttributes, set_attributes
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.ids import Finder, Id, Ids, check_new_ids, id_list, is_pandas, some
from recbole_vq.serving.limits import MAX_TEXT_LENGTH
from recbole_vq.serving.served_folder import ServedFolder
from recbole_vq.store.change import Change
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import copies_set_aside
from recbole_vq.store.opened import Opened
from recbole_vq.store.reading import PartReader
from recbole_vq.store.replica import shared_records
from recbole_vq.store.versions import same_version, users_out_of_service
from recbole_vq.store.writing import sweep

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

NewItems: TypeAlias = "Mapping[Id, str] | Mapping[str, str] | pd.Series | Ids"
_SURROGATE = re.compile("[\ud800-\udfff]")


def add_items(
    source: ServedFolder, items: NewItems, vectors: ArrayLike | None, replace: bool, attributes: ItemAttributes | None
) -> None:
    """Give each of `items` a code and put it on offer. With `replace`, retire every other item.

    A known item that comes with attributes alone keeps its code, and stays retired if it was.
    """
    ids, texts = _checked(items)
    if not isinstance(attributes, Mapping | None):
        raise SettingsError('attributes must be a mapping by id, as in {"N1": {"price": 5}}.')
    with_attributes = set(id_list([item for item, values in (attributes or {}).items() if values], "attributes"))
    if vectors is None:
        source.read_ahead(texts)

    def drafted(draft: Draft) -> None:
        state = draft.state
        numbers = draft.numbered(state.items, ids)
        if len(np.unique(numbers)) < len(ids):
            raise DataError("items names one item both with and without its .0. Give each once.")
        only_attributes = [
            vectors is None and not text and item in with_attributes and number < len(state.items)
            for item, text, number in zip(ids, texts, numbers.tolist(), strict=True)
        ]
        whole = np.flatnonzero(np.logical_not(only_attributes))
        if len(whole):
            draft.encode(numbers[whole], [ids[at] for at in whole], [texts[at] for at in whole], vectors)
        draft.set_texts(dict(zip(numbers.tolist(), texts, strict=True)))
        set_attributes(draft, attributes or {})
        draft.set_offered(numbers if replace else numbers[whole], True)
        if replace:
            draft.set_offered(np.setdiff1d(np.arange(len(state.items)), numbers), False)

    new = len(source.change(drafted).new_items)
    logger.info(f"Items: {new:,} new, {len(ids) - new:,} updated, {_on_offer(source):,} on offer")


def remove_items(source: ServedFolder, items: Ids, undo: bool, unknown: str) -> None:
    ids, finder = id_list(items, "items"), Finder(unknown)
    change = source.change(lambda draft: draft.set_offered(finder.find(draft.state.items, ids, "items"), bool(undo)))
    count = len(change.retired) + len(change.restored)
    logger.info(f"Items: {count:,} {'restored' if undo else 'retired'}, {_on_offer(source):,} on offer")


def remove_users(source: ServedFolder, users: Ids, unknown: str) -> None:
    """Writes a new snapshot and journal and deletes the old ones, so that no page of any file holds the users.

    A user whom the folder does not know yet is remembered all the same: their rows may be in the next import. A
    customer and the visitors who were merged into them are one user. The lists that they were shown go too.
    """
    ids = id_list(users, "the users to erase")
    finder = Finder(unknown)
    shared = shared_records(source.folder)

    def was_shown_a_list(user: str) -> bool:
        number = user_number(user)
        return source.shown.has_user(number) or bool(shared and shared.has_user(number))

    def write(opened: Opened) -> Erasures:
        # An earlier erasure may have failed before it had deleted the old files.
        sweep(opened.folder, opened.manifest)
        state = opened.state
        is_elsewhere = _known_out_of_service(opened, ids)
        sought = [user for user in ids if user not in is_elsewhere]
        if finder.raising:
            pairs = zip(sought, state.users.find(sought), strict=True)
            sought = [user for user, number in pairs if number >= 0 or not was_shown_a_list(user)]
        known = finder.find(state.users, sought, "the users to erase")
        all_ids = [*ids, *(each for user in known.tolist() for each in state.ids_of(user))]
        signed_in = [state.sign_ins[user].time for user in all_ids if user in state.sign_ins]
        now = max(state.now(), state.log.latest, *signed_in)
        erasures = {}
        for user in map(user_number, all_ids):
            erasures[user] = max(now, math.nextafter(state.erasures.get(user, -math.inf), math.inf))
        if not (len(known) or is_elsewhere):
            if erasures:
                opened.append(Change(erased=[*erasures.items()]))
            return erasures
        content = state.content()
        corpus = erase(content.corpus, erasures, whole=True)
        opened.rewrite(same_version(opened.manifest, ModelFolder(corpus, content.version.without_users(erasures))))
        users_gone = len(content.user_ids) - len(corpus.user_ids)
        logger.info(f"Erased {users_gone:,} users, with {len(content.events) - len(corpus.events):,} events")
        return erasures

    erased = source.as_only_writer(write)
    source.shown.erase(erased)
    if shared:
        shared.erase(erased)
    for copy in copies_set_aside(source.folder):
        logger.warning(f"{copy} is a damaged earlier model, which may still hold their events. Delete it.")


def _known_out_of_service(opened: Opened, ids: list[str]) -> set[str]:
    """Those of `ids` that the corpus in service lacks, and that another version has or may have."""
    lacking = [user for user, number in zip(ids, opened.state.users.find(ids), strict=True) if number < 0]
    if not (lacking and len(opened.manifest.versions) > 1):
        return set()
    try:
        others = Names("user", users_out_of_service(opened.manifest, PartReader(opened.folder)))
    except (ModelFolderError, FileNotFoundError):
        return set(lacking)
    return {user for user, number in zip(lacking, others.find(lacking), strict=True) if number >= 0}


def _on_offer(source: ServedFolder) -> int:
    return int(np.count_nonzero(source.served.state.offered))


def _checked(items: Any) -> tuple[list[str], list[str]]:
    """The ids, and each one's text with its white space tidied."""
    if is_pandas(items, "DataFrame"):
        raise SettingsError('items cannot be a DataFrame. Pass a column by id, as in frame.set_index("id")["title"].')
    with_text = isinstance(items, Mapping) or is_pandas(items, "Series")
    ids = id_list(items.keys() if with_text else items, "items")
    texts = [text for _, text in items.items()] if with_text else [""] * len(ids)
    if not ids:
        raise DataError("items is empty. Give at least one id with its text.")
    check_new_ids(ids, "items")
    if len(set(ids)) < len(ids):
        raise DataError(f"items repeats {some([each for each, n in Counter(ids).items() if n > 1])}. Give each once.")
    return ids, [_text(text, each) for each, text in zip(ids, texts, strict=True)]


def _text(value: Any, item: str) -> str:
    if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
        raise DataError(f"The text of the item {item!r} is longer than {MAX_TEXT_LENGTH:,} characters. Cut it.")
    if not isinstance(value, str) or _SURROGATE.search(value):
        raise DataError(f"The item {item!r} has {value!r:.60} as its text. Give text; vectors go in vectors=.")
    return tidy(value)
