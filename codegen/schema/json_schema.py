"""The JSON Schema that editors check and complete a schema with, made from the parser's keys."""

from __future__ import annotations

import json
import re

from . import keys
from .keys import KEYS, Key
from .model import OpKind


def json_schema_text() -> str:
    entry = {
        "type": "object",
        "properties": {name: _property(key) for name, key in KEYS.items()},
        "additionalProperties": False,
        "allOf": [_kind(kind) for kind in OpKind],
    }
    document = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Opsmith schema",
        "type": "array",
        "minItems": 1,
        "items": entry,
    }
    return json.dumps(document, indent=2) + "\n"


def _property(key: Key[object]) -> dict[str, object]:
    doc = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", key.doc)
    return {"description": f"{doc[0].upper()}{doc[1:]}. Kinds: {key.scope}.", **key.form.json}


def _kind(kind: OpKind) -> dict[str, object]:
    """What an op of this kind must have, and cannot."""
    allowed = [key for key in KEYS.values() if kind in key.kinds]
    required = [key.name for key in allowed if key.required]
    test: dict[str, object] = {"required": [kind.value]}
    if kind is OpKind.FACTORY:
        test = {"not": {"anyOf": [{"required": [name]} for name in keys.KIND_KEYS]}}
        required.append(keys.SHAPE.name)
    names = {"enum": [key.name for key in allowed]}
    return {"if": test, "then": {"required": required, "propertyNames": names}}
