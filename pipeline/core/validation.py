"""Validates parsed YAML or JSON as a settings dataclass, and rewords pydantic's errors."""

import json
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from styledial.pipeline.core.errors import UserError, choices

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def validate[T](kind: type[T], raw: Any, where: str, defaults: dict[str, Any] | None = None) -> T:
    """`where` is the dotted name of `raw`, for the messages. `defaults` replace those of `kind`."""
    if defaults and isinstance(raw, dict):
        raw = defaults | raw
    try:
        # Through JSON, where strict mode takes a list for a tuple, but not `true` or "8" for 8.
        return _adapter(kind).validate_json(json.dumps(raw, default=str), strict=True)
    except ValidationError as error:
        found = error.errors()
    problems: dict[str, str] = {}
    for problem in found:
        key = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "unexpected_keyword_argument" and len(problem["loc"]) > 1:
            text = f"{where}.{'.'.join(map(str, problem['loc']))} is not a setting."
        elif problem["type"] == "unexpected_keyword_argument":
            known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
            text = f"{where}.{key} is not a setting. {choices(key, known)}"
        elif problem["type"] == "missing" and len(problem["loc"]) == 1:
            text = f"{where}.{key} is missing."
        elif key:
            value = json.dumps(raw[key], default=str, ensure_ascii=False)
            text = f"{where}.{key} is {value}: {problem['msg'].replace('Input', 'it')}."
        elif problem["type"] == "value_error":
            text = f"{where}: {problem['ctx']['error']}."
        else:
            text = f"{where} must be a mapping of settings, or {{}} for the defaults."
        problems.setdefault(key, text)  # a union reports each of its members
    raise UserError("\n".join(problems.values()))
