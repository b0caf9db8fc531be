"""The bodies of requests and answers. Shapes and sizes are checked here, and meanings by the `Service`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, field_validator
from pydantic_core import core_schema

from recbole_vq.server.limits import MAX_CONDITIONS, MAX_FILTER_LENGTH, MAX_LIST_LENGTH, MAX_TEXT_LENGTH
from recbole_vq.serving.recording import Event


def _or_else(message: str) -> GetPydanticSchema:
    """One message for a union, in the place of one for each of its members."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.custom_error_schema(handler(source), "shape", custom_error_message=message)
    )


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


Id = Annotated[str | int | float, _or_else("Give an id as text or as a whole number")]
Value = Annotated[str | Annotated[int, Field(ge=-(2**63), le=2**63)] | float | None, _or_else("Give text or a number")]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST_LENGTH)]
Filter = Annotated[list[Id], Field(max_length=MAX_FILTER_LENGTH)]
Values = Annotated[list[Value], Field(max_length=MAX_LIST_LENGTH)]
Conditions = Annotated[
    Annotated[dict[str, Value | Values], Field(max_length=MAX_CONDITIONS)]
    | Annotated[list[str], Field(max_length=MAX_CONDITIONS)]
    | str,
    _or_else(f"Give an object of up to {MAX_CONDITIONS} attributes, each with a value or up to {MAX_LIST_LENGTH:,}"),
]
Unknown = Literal["skip", "raise"]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Question(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "17850", "k": 10, "explain": True}]})

    user: Id | None = _about("An unknown user has no history, and gets what sells now")
    history: Ids | None = _about("Items, oldest first, on top of the user's own. They are not stored")
    similar_to: Id | None = _about("List the like of this item, in the place of user and history")
    k: Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)] | None = _about("The list's length: 10, or all the candidates")
    exclude_seen: bool | None = _about("Hide the history's items. By default true, unless the run had recommend_seen")
    allow: Filter | None = _about("List only these items")
    deny: Filter | None = _about("Never list these items")
    candidates: Ids | None = _about("Put these items in order, earlier ones too")
    where: Conditions | None = _about('List only items such as {"brand": ["Acme", "Bolt"], "price": [null, 20]}')
    at_most_per: Conditions | None = _about('The most items that share a value, as in {"brand": 2}')
    explain: bool | None = _about("Give each item its reasons", False)
    unknown: Unknown = _about("For an item that the model lacks: skip it, or raise a 422", "skip")


class NewEvents(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"events": [{"user_id": "17850", "item_id": "85123A", "id": "536365-1"}]}]}
    )

    events: list[Event] = Field(max_length=MAX_LIST_LENGTH, description="All are stored, or none")


class Item(Body):
    item_id: Id = _about("An existing item is updated, and is on offer again", ...)
    text: str = Field("", max_length=MAX_TEXT_LENGTH, description="What its code is made from")
    attributes: dict[str, Value] | None = _about("Values of the attributes in /info")
    vector: list[float] | None = _about("To encode in the place of the text, for every item or for none")


class NewItems(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": [{"item_id": "N1", "text": "Stainless steel milk frother"}]}]}
    )

    items: list[Item] = Field(max_length=MAX_LIST_LENGTH, description="Or an object with each id's text")
    replace: bool = _about("Retire every other item", False)

    @field_validator("items", mode="before")
    @classmethod
    def _listed(cls, items: Any) -> Any:
        return [{"item_id": key, "text": text} for key, text in items.items()] if isinstance(items, dict) else items

    @field_validator("items")
    @classmethod
    def _alike(cls, items: list[Item]) -> list[Item]:
        if len({item.vector is None for item in items}) > 1:
            raise ValueError("Give a vector for every item or for none")
        return items


class Listed(BaseModel):
    item_id: str
    score: float = _about("Orders this list, and means nothing in another", ...)
    text: str = _about("If the model has any")
    reasons: list[str] = _about("With explain")


class Recommendations(BaseModel):
    items: list[Listed] = _about("Best first", ...)


class Receipt(BaseModel):
    stored: int = _about("Events that were new, and are now on the disk", ...)
    repeated: int = _about("Events whose id was stored before", ...)
    dropped: int = _about("Events of weight 0, or from before their user was erased, if there were any", 0)


class Catalogue(BaseModel):
    items: int = _about("Items on offer after the change", ...)


class Problem(BaseModel):
    detail: str = _about("The field or cause, and the cure", ...)
