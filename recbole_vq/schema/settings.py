"""How a setting is declared: once, with its type, range and role. Its default value is in `props/`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from recbole_vq.errors import SettingsError


class Role(StrEnum):
    """What a setting can change."""

    DATA = "data"
    PROTOCOL = "protocol"
    MODEL = "model"
    RUN = "run"


class Settings(BaseModel):
    """A group of settings with one role. A model class lists its groups in `declared_settings`."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, extra="ignore", defer_build=True)
    role: ClassVar[Role] = Role.MODEL

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """This group's settings among `values`, checked."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"][:1]))
            raise SettingsError(f"{key} cannot be {values.get(key)!r}: {fault['msg']}.") from error
