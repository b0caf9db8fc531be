"""`query`: a search of the catalogue."""

from typing import TYPE_CHECKING, Any

from recbole_vq.errors import SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import text
from recbole_vq.serving.search.query import SearchQuery, encoded_query

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served


def _prepare(given: Any, served: "Served") -> SearchQuery:
    """The server passes a query that its encoder's process has read."""
    if isinstance(given, SearchQuery):
        return given
    if not isinstance(given, str) or len(given) > limits.MAX_QUERY_LENGTH:
        raise SettingsError(
            f"query cannot be {given!r:.60}. Give text of up to {limits.MAX_QUERY_LENGTH:,} characters."
        )
    if not given.strip():
        return SearchQuery(given)
    served.index_words()
    encoder = served.query_encoder()
    if encoder is None:
        return SearchQuery(given)
    return encoded_query(encoder, given)


def _apply(query: SearchQuery, call: Call) -> None:
    if not query.text.strip():
        return
    call.refuse_for_similar_items("query")
    if not call.served.words().has_words:
        raise SettingsError("query: the model's items have no text to search. Give it with update --items.")
    call.rules.search = query
    call.rules.lists_seen_by_default = True


QUERY = Option(
    name="query",
    takes=text(metavar="WORDS", most_over_http=limits.MAX_QUERY_LENGTH),
    prepare=_prepare,
    apply=_apply,
    help="List only items that match these words or their meaning, in order for this user.",
)
