"""Reading tables that come after training, as the model's own data was read."""

from collections.abc import Mapping
from typing import Any

from recbole_vq.corpus.readers.formats import TableLike, open_table
from recbole_vq.corpus.readers.items import ID_COLUMNS, TEXT_COLUMNS, field_names, id_column, text_columns
from recbole_vq.corpus.readers.logs import Log, read_log
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.times import EARLIEST
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.changes.intervals import read_within
from recbole_vq.store.state import State

_FIELD_SETTINGS = {
    "user": "USER_ID_FIELD",
    "item": "ITEM_ID_FIELD",
    "time": "TIME_FIELD",
    "basket": "BASKET_FIELD",
    "kind": "KIND_FIELD",
    "weight": "WEIGHT_FIELD",
}
_FIXED = ("k_core", "inline", "numeric", "times_are", "in_order", "attributes", "attribute_types", "spellings")


def read_events(state: State, events: TableLike, given: Mapping[str, Any]) -> Log:
    """In the remembered columns, or else in those of the atomic files. `given` options win over both."""
    remembered, atomic = _remembered(state, given), _atomic_names(state)
    recipe = Recipe.of(remembered)
    expected = [*filter(None, (remembered.get(role) for role in ROLES)), *atomic.values()]
    table = open_table(events, expected=expected, columns=recipe.columns, sheet=recipe.sheet, **_spelling(recipe))
    options = remembered
    if not state.provenance.options or (not table.present([recipe.user]) and table.present([atomic["user"]])):
        options = _atomic_options(state, table) | dict(given)
    table.max_rows = limits.MAX_UPDATE_ROWS
    intervals = state.provenance.file_settings.get("val_interval")
    return read_within(table, options, intervals) if intervals else read_log(table, options)


def open_items(
    state: State, items: TableLike, given: Mapping[str, Any], *, text_needed: bool, flag: str = "--items_id"
) -> tuple[Table, dict[str, Any]]:
    """The table, and the options to read it by, with its column of ids as `items_id`."""
    options = _remembered(state, given)
    recipe = Recipe.of(options)
    own_ids = [*filter(None, [recipe.items_id, recipe.item])]
    expected = [*own_ids, *ID_COLUMNS, *recipe.text, *TEXT_COLUMNS, *recipe.attributes]
    table = open_table(items, expected=expected, columns=recipe.items_columns, **_spelling(recipe))
    ids = table.find(recipe.items_id or "", flag) if "items_id" in given else id_column(table, flag, own_ids)
    text = [table.find(name, "--text") for name in recipe.text] if "text" in given else [*recipe.text]
    if not table.present(text):
        text = text_columns(table, None, ids) if text_needed or _has_usual_text(table, recipe) else []
    return table, options | {"items_id": ids, "text": text, "attributes": recipe.attributes}


def read_items(state: State, items: TableLike, given: Mapping[str, Any]) -> Log:
    table, options = open_items(state, items, given, text_needed=False)
    if not (options["text"] or table.present(options["attributes"])) and (state.has_text or state.attributes):
        wanted = [*_described(state)["text"], *options["attributes"]]
        raise DataError(f"{table.name} has none of the columns {wanted}, only {table.listing()}. Set --text.")
    return read_log(None, options, table, max_rows=limits.MAX_UPDATE_ROWS)


def _has_usual_text(table: Table, recipe: Recipe) -> bool:
    """A column that is an attribute, such as the brand, does not become the text as well."""
    usual = {
        *table.present(TEXT_COLUMNS),
        *(name for name, kind in getattr(table, "types", {}).items() if kind == "token_seq"),
    }
    return bool(usual - set(table.present(recipe.attributes)))


def _remembered(state: State, given: Mapping[str, Any]) -> dict[str, Any]:
    if fixed := [name for name in _FIXED if name in given]:
        raise SettingsError(f"{fixed[0]} is fixed by the model's data. Leave it out, or train again.")
    atomic = _atomic_names(state)
    options = state.provenance.options or {"user": atomic["user"], "item": atomic["item"]}
    return options | _described(state) | dict(given)


def _described(state: State) -> dict[str, Any]:
    """The text is that of the fields which training joined, in its order, even if `text_fields` chose among them."""
    recipe, prepared = state.provenance.recipe or {}, state.provenance.options
    columns = dict(zip(recipe.get("text_fields", ()), prepared.get("text", ()), strict=False))
    fields = state.text_fields or state.provenance.file_settings.get("text_fields") or ()
    options: dict[str, Any] = {"text": [columns.get(field, field) for field in fields]}
    return options | _attributes(state)


def _attributes(state: State) -> dict[str, Any]:
    """Each is read as the type that it has. One that only looks like text may yet get several values."""
    prepared = state.provenance.options
    fields = field_names(Recipe.of(prepared))[1] if prepared else {}
    columns = {field: column for column, field in fields.items()}
    types = {columns.get(name, name): kind for name, kind in state.attribute_types.items()}
    named = prepared.get("attribute_types", {})
    return {
        "attributes": [*types],
        "numeric": [name for name, kind in types.items() if kind == "number"],
        "attribute_types": {name: kind for name, kind in types.items() if kind != "text" or name in named},
    }


def _atomic_names(state: State) -> dict[str, str]:
    return {role: state.provenance.file_settings.get(key) or ROLES[role] for role, key in _FIELD_SETTINGS.items()}


def _atomic_options(state: State, table: Table) -> dict[str, Any]:
    names, prepared = _atomic_names(state), state.provenance.options
    needed = {"user": True, "item": True, "time": state.log.timed, "kind": "kinds" in state.columns}
    options: dict[str, Any] = {role: name for role, name in names.items() if needed.get(role) or table.present([name])}
    if "kind" in options and "weight" not in options and prepared.get("weights"):
        options["weights"] = prepared["weights"]
    if "weights" in state.columns and "weights" not in options:
        options["weight"] = names["weight"]
    if state.log.latest > 1000 * EARLIEST:
        # Training took the atomic file's numbers as they were, milliseconds or whatever else.
        options["time_unit"] = "s"
    kept = {name: prepared[name] for name in ("duplicates", "spellings") if name in prepared}
    return options | kept | _described(state)


def _spelling(recipe: Recipe) -> dict[str, Any]:
    return {"encoding": recipe.encoding, "separator": recipe.separator, "like": recipe.format}
