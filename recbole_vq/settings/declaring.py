"""How a setting is declared: once, with its type, range and role. Its default value is in `props/`."""

from collections.abc import Iterable, Mapping
from enum import Enum, StrEnum, auto
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recbole_vq.errors import SettingsError


class Role(StrEnum):
    """What a setting can change."""

    DATA = "data"
    """Which interactions are loaded, held out or ranked."""
    PROTOCOL = "protocol"
    """What is measured on them."""
    MODEL = "model"
    """What is learned. Only these can be tuned, and a trained model has settled them."""
    RUN = "run"
    """Where and how the work is done, but no result."""


class Trait(Enum):
    """A fact about one setting, written in its outermost `Annotated`."""

    PATH = auto()
    """`~` is expanded in it."""
    INPUT = auto()
    """It names files to read, which count in a digest by their contents."""
    INHERITED = auto()
    """A pre-trained model fixes it."""
    CARRIED = auto()
    """A pre-trained model gives its default."""
    DEFINING = auto()
    """Another value means another model, so `evaluate` refuses it where it would else only warn."""
    RESUMABLE = auto()
    """A resumed run may change it."""


_LARGEST = 2**53
Count = Annotated[int, Field(ge=1, le=_LARGEST)]
Whole = Annotated[int, Field(ge=0, le=_LARGEST)]
Several = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=1, le=16_384)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]


def wanted(phrase: str) -> Any:
    """For `Annotated`: how a refusal describes the setting, where its type and range do not say enough."""
    return Field(json_schema_extra={"wanted": phrase})


def refuse(key: str, value: Any, wanted: str) -> SettingsError:
    return SettingsError(f"{key} must be {wanted}, not {value!r}.")


class Settings(BaseModel):
    """A group of settings with one role. A model class lists its groups in `declared_settings`.

    Each field is a setting, with pydantic's types and ranges. A check across fields is a `model_validator` that
    raises ValueError with the whole message.
    """

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, extra="ignore", defer_build=True)
    role: ClassVar[Role] = Role.MODEL

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """This group's settings among `values`, checked."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise cls._refusal(error.errors()[0], values) from None

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> None:
        """Check those of this group's settings that `values` has."""
        try:
            cls.model_validate(dict(values))
        except ValidationError as error:
            for fault in error.errors():
                if fault["type"] != "missing" or len(fault["loc"]) > 1:
                    raise cls._refusal(fault, values) from None

    @classmethod
    def _refusal(cls, fault: Mapping[str, Any], values: Mapping[str, Any]) -> SettingsError:
        if fault["type"] == "value_error":
            return SettingsError(str(fault["ctx"]["error"]))
        key = fault["loc"][0]
        if key not in values:
            return SettingsError(f"The setting {key} has no value. Give it one.")
        schema = cls.model_json_schema()["properties"][key]
        out_of_range = fault["type"].startswith(("greater_than", "less_than")) and "wanted" not in schema
        if fault.get("ctx", {}).get("le") == _LARGEST:
            return refuse(key, values[key], "far smaller")
        return refuse(key, values[key], (out_of_range and _limits(schema)) or _describe(schema))


class Declaration(NamedTuple):
    """What a group says of one setting. `kinds` holds the Python types of its values."""

    role: Role
    traits: frozenset[Trait]
    kinds: frozenset[type]


def declarations(groups: Iterable[type[Settings]]) -> dict[str, Declaration]:
    """Each setting of `groups`. Where two declare a key, the later one holds."""
    declared = {}
    for group in groups:
        for key, field in group.model_fields.items():
            traits = frozenset(mark for mark in field.metadata if isinstance(mark, Trait))
            declared[key] = Declaration(group.role, traits, _kinds(field.annotation))
    return declared


def _kinds(annotation: Any) -> frozenset[type]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kinds(arguments[0])
    if origin in (Union, UnionType):
        return frozenset().union(*map(_kinds, arguments))
    if origin is Literal:
        return frozenset(map(type, arguments))
    return frozenset([origin or annotation or NoneType])


_NOUNS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "True or False",
    "string": "some text",
    "array": "a list, such as [a, b]",
    "null": "None",
}
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}


def _describe(schema: Mapping[str, Any]) -> str:
    """In words, what a field's JSON schema allows."""
    if "wanted" in schema:
        return schema["wanted"]
    if "anyOf" in schema:
        return ", or ".join(map(_describe, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " or ".join(map(str, schema.get("enum") or [schema["const"]]))
    noun = _NOUNS.get(schema.get("type", ""), "a mapping, such as {a: 1}")
    if "multipleOf" in schema:
        noun = f"a multiple of {schema['multipleOf']}"
    return ", ".join(filter(None, [noun, _limits(schema)]))


def _limits(schema: Mapping[str, Any]) -> str:
    bounds = {name: schema[name] for name in _BOUNDS if schema.get(name, _LARGEST) != _LARGEST}
    if schema.get("type") == "integer" and bounds.keys() == {"minimum", "maximum"}:
        return f"from {bounds['minimum']:,} to {bounds['maximum']:,}"
    return " and ".join(f"{_BOUNDS[name]} {bound:,}" for name, bound in bounds.items())
