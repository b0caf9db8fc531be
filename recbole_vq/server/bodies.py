"""The bodies of requests and answers. Shapes and sizes are checked here, and meanings by the `Service`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model, field_validator

from recbole_vq.corpus.attributes import AttributeType
from recbole_vq.server.limits import MAX_AUDIENCE, MAX_LIST_LENGTH, MAX_PLACEMENT_LENGTH, MAX_TEXT_LENGTH
from recbole_vq.serving.audiences import USUAL_SIZE
from recbole_vq.serving.changes.recording import Event
from recbole_vq.serving.options import OPTIONS
from recbole_vq.serving.options.json_types import Id, Value, as_dict, or_else


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


Unknown = Literal["skip", "raise"]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class HistoryEntry(Body):
    item_id: Id
    kind: str | None = _about("One of the kinds in /info. By default, the most frequent")


Entry = Annotated[
    Id | Annotated[HistoryEntry, AfterValidator(as_dict)],
    or_else("Give an id as text or as a whole number, or an object with its item_id and kind"),
]
Entries = Annotated[list[Entry], Field(max_length=MAX_LIST_LENGTH)]


Placement = Annotated[
    str,
    Field(max_length=MAX_PLACEMENT_LENGTH, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$"),
    or_else(f"Give a name of 1 to {MAX_PLACEMENT_LENGTH} characters, with no control character"),
]


def _list_options() -> dict[str, Any]:
    """Each option's annotation and field. null stands for its default."""
    fields = {}
    for option in OPTIONS:
        description = f"{option.help} {option.http_help}".strip()
        fields[option.name] = (option.takes.json() | None, _about(description, option.default))
    return fields


class _Subject(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "17850", "k": 10, "explain": True}]})

    user: Id | None = _about("An unknown user has no history, and gets what sells now")
    history: Entries | None = _about(
        'Items, oldest first, on top of the user\'s own: ids, or {"item_id": …, "kind": …}. They are not stored'
    )
    similar_to: Id | None = _about("List the like of this item, in the place of user and history")
    unknown: Unknown = _about("For an item or a value that the model lacks: skip it, or raise a 422", "skip")
    placement: Placement | None = _about('Where the list is shown, such as "home". The list is then recorded')
    fatigue: bool | None = _about("Items that this user has ignored at the placement again and again come last")


if TYPE_CHECKING:
    Question = _Subject
else:
    Question = create_model("Question", __base__=_Subject, **_list_options())


class AudienceQuestion(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"item": "85123A", "k": 100}]})

    item: Id = _about("One with no events yet goes by its text", ...)
    k: int = Field(USUAL_SIZE, ge=1, le=MAX_AUDIENCE, description="The most users")
    exclude_seen: bool | None = _about("Leave out those who have had it. By default, as for lists")
    unknown: Unknown = _about("For an item that the model lacks: answer no users, or raise a 422", "skip")


class NewEvents(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"events": [{"user_id": "17850", "item_id": "85123A", "id": "536365-1"}]}]}
    )

    events: list[Event] = Field(max_length=MAX_LIST_LENGTH, description="All are stored, or none")


Values = Annotated[
    Value | Annotated[list[Value], Field(max_length=MAX_LIST_LENGTH)],
    or_else(f"Give text, a number, true or false, or a list of up to {MAX_LIST_LENGTH:,}"),
]


class Item(Body):
    item_id: Id = _about("An existing item is updated, and is on offer again", ...)
    text: str = Field("", max_length=MAX_TEXT_LENGTH, description="What its code is made from")
    attributes: dict[str, Values] | None = _about(
        "A new name adds an attribute. A known item needs no text beside them"
    )
    vector: list[float] | None = _about("To encode in the place of the text, for every item or for none")


ItemList = Annotated[list[Item], Field(max_length=MAX_LIST_LENGTH)]
TextById = Annotated[dict[str, Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]], Field(max_length=MAX_LIST_LENGTH)]


class NewItems(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": [{"item_id": "N1", "text": "Stainless steel milk frother"}]}]}
    )

    items: list[Item] = Field(max_length=MAX_LIST_LENGTH, description="Or an object with each id's text")
    replace: bool = _about("Retire every other item", False)

    @field_validator("items", mode="before", json_schema_input_type=ItemList | TextById)
    @classmethod
    def _listed(cls, items: Any) -> Any:
        if isinstance(items, dict):
            return [{"item_id": key, "text": text} for key, text in items.items()]
        return items

    @field_validator("items")
    @classmethod
    def _alike(cls, items: list[Item]) -> list[Item]:
        if len({item.vector is None for item in items}) > 1:
            raise ValueError("Give a vector for every item or for none")
        return items


class Evidence(BaseModel):
    type: str = _about("Such as bought_with, follows, similar_to or bought_before", ...)
    item_id: str | None = _about("The item that it is about, if there is one and that is on offer", ...)
    count: int = _about("How often the user had the item, if more than once")


class Listed(BaseModel):
    item_id: str
    score: float = _about("Orders this list, and means nothing in another", ...)
    text: str = _about("If the model has any")
    reasons: list[str] = _about("With explain")
    evidence: list[Evidence] = _about("With explain: the same reasons, to translate and link")


class Recommendations(BaseModel):
    items: list[Listed] = _about("Best first", ...)
    version: int = _about("The number of the version that made the list", ...)
    fallback: bool = _about("Whether there was no history, cart or query to go by", ...)
    list_id: str = _about("With a placement: for the events that the list leads to")
    group: Literal["model", "control"] = _about("With a placement: whose list it is")


class Member(BaseModel):
    user_id: str
    score: float = _about("Orders this audience, and means nothing in another", ...)


class Audience(BaseModel):
    users: list[Member] = _about("The likeliest first", ...)


class Receipt(BaseModel):
    stored: int = _about("Events that were new, and are now on the disk", ...)
    repeated: int = _about("Events whose id was stored before", ...)
    dropped: int = _about(
        "Events of weight 0, of an id such as undefined, or from before their user was erased, if there were any", 0
    )


class Catalogue(BaseModel):
    items: int = _about("Items on offer after the change", ...)


class Visitor(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"from": "visitor-7"}]})

    visitor: Id = Field(alias="from", description="The id that the customer had before signing in")


class Merged(BaseModel):
    events: int = _about("The visitor's events that are now the customer's. 0 for a repeat", ...)


class UsersLeft(BaseModel):
    users: int = _about("Users after the change", ...)


class FoundUser(BaseModel):
    user_id: str
    events: int


class FoundUsers(BaseModel):
    users: list[FoundUser]


class FoundItem(BaseModel):
    item_id: str
    text: str
    retired: bool


class FoundItems(BaseModel):
    items: list[FoundItem]


class PastEvent(BaseModel):
    item_id: str
    text: str
    time: float | None = _about("Unix seconds, if the event has a time", ...)
    kind: str | None
    disliked: bool


class History(BaseModel):
    events: list[PastEvent]


class Health(BaseModel):
    status: Literal["ok"]


class Info(BaseModel):
    model: str
    version: int = _about("The number of the version in service", ...)
    ranker: bool
    items: int = _about("Items on offer", ...)
    retired_items: int
    added_items: int = _about("Items that came after the training", ...)
    users: int
    events: int
    added_events: int = _about("Events that came after the training", ...)
    latest_time: float | None = _about("Unix seconds, if the events have times", ...)
    kinds: list[str] = _about("The kinds that an event may have", ...)
    attributes: dict[str, AttributeType]
    bytes_per_item: int | None
    text_encoder: dict[str, Any] | None
    recommend_seen: bool
    refit: bool
    dataset: dict[str, Any] = _about("What the model was trained on", ...)


class Problem(BaseModel):
    detail: str = _about("The field or cause, and the cure", ...)
