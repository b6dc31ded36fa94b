"""Report parameters as users type them, and as the docs list them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from skinsim.core.errors import InputError


def read_parameters(file: Path | None, assignments: Iterable[str]) -> dict[str, Any]:
    """Names and values from a YAML file, then from NAME=VALUE pairs.

    Values stay text for `Settings` to convert: YAML itself would read 400:700:10 as a number in base 60.
    """
    try:
        values = yaml.load(file.read_bytes(), yaml.BaseLoader) or {} if file else {}
        if not isinstance(values, dict):
            raise InputError(f"{file}: write one parameter a line, as in `seed: 3`.")
        for assignment in assignments:
            name, equals, value = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise InputError(f"Write parameters as NAME=VALUE, not {assignment!r}.")
            is_list = value.startswith("[") and value.endswith("]")
            values[name] = yaml.load(value, yaml.BaseLoader) if is_list else value
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the parameters: {' '.join(str(error).split())}") from error
    return {name: None if value in ("", "null", "~") else value for name, value in values.items()}


def parameter_table() -> str:
    """Every parameter with its default, in Markdown."""
    from skinsim.settings import Settings  # slow to import, and the kernels should start first

    defaults = Settings().model_dump(mode="json")
    rows = [
        f"| `{name}` | {'' if defaults[name] is None else f'`{defaults[name]}`'} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    return "\n".join(["| Name | Default | Meaning |", "|---|---|---|", *rows])
