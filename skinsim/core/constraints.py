"""The values that estimators' parameters may take, as annotations, and their check."""

from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, InstanceOf, TypeAdapter, ValidationError

from skinsim.core.errors import InputError


def ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    if list(values) != sorted(set(values)):
        raise ValueError("values must be in ascending order, without repeats")
    return values


type Share = Annotated[float, Field(gt=0, lt=1)]
type Quantile = Annotated[float, Field(ge=0, le=1)]
type QuantileRange = Annotated[tuple[Quantile, Quantile], AfterValidator(ascending)]
type Positive = Annotated[float, Field(gt=0)]
type Count = Annotated[int, Field(ge=1)]
type Band = Annotated[int, Field(ge=400, le=700, multiple_of=10)]
type RandomState = (
    Annotated[int, Field(ge=0, lt=2**32)] | InstanceOf[np.random.Generator] | InstanceOf[np.random.RandomState] | None
)

_CONFIG = ConfigDict(strict=True, allow_inf_nan=False)


@cache
def _validators(kind: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: TypeAdapter(hints[name], config=_CONFIG) for name in getattr(kind, "__match_args__", ())}


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and lists, are as good as Python's numbers and tuples."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def check_parameters(estimator: object) -> None:
    """Refuse a dataclass whose fields do not meet their annotations."""
    for name, validator in _validators(type(estimator)).items():  # type: ignore[arg-type]
        value = getattr(estimator, name)
        try:
            validator.validate_python(_plain(value))
        except ValidationError as errors:
            cause = errors.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"Bad value for {name} of {type(estimator).__name__} ({value!r}): {cause}.") from None
