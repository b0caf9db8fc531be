"""The annotations that pydantic checks JSON values by, and describes in OpenAPI."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema


def or_else(message: str) -> GetPydanticSchema:
    """One message for a union, in the place of one for each of its members."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.custom_error_schema(handler(source), "shape", custom_error_message=message)
    )


Id = Annotated[str | int | float, or_else("Give an id as text or as a whole number")]
Value = Annotated[
    str | bool | Annotated[int, Field(ge=-(2**63), le=2**63)] | float | None,
    or_else("Give text, a number, true or false"),
]
SwitchOrKinds = Annotated[
    bool | str | Annotated[list[str], Field(max_length=100)],
    or_else("Give true, false or a list of up to 100 kinds"),
]


def as_dict(model: BaseModel) -> dict[str, Any]:
    """The options are read from plain values, wherever they came from."""
    return vars(model)


def text(most: int) -> Any:
    return Annotated[str, Field(max_length=most)]


def whole_number(least: int, most: int) -> Any:
    return Annotated[int, Field(ge=least, le=most)]


def id_list(most: int) -> Any:
    return Annotated[list[Id], Field(max_length=most)]


def conditions(most: int, most_values: int) -> Any:
    message = f"Give an object of up to {most} attributes, each with a value or up to {most_values:,}"
    return Annotated[
        Annotated[dict[str, Value | Annotated[list[Value], Field(max_length=most_values)]], Field(max_length=most)]
        | Annotated[list[str], Field(max_length=most)]
        | str,
        or_else(message),
    ]


class Boost(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    where: conditions(20, 1_000) = Field(description="The items, as in a filter")  # type: ignore[valid-type]
    by: float = Field(description="Above 1 raises them, and below 1 lowers them")


def boosts(most: int) -> Any:
    return Annotated[list[Annotated[Boost, AfterValidator(as_dict)]], Field(max_length=most)]
