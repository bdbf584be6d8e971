"""A tool's arguments as JSON Schema, from the serializer that checks them."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from api.card_calls import Priority
from api.mcp.serving import Json
from api.serializers import Strict

# One plain type each: several model providers refuse unions and formats.
_TYPES = (
    (serializers.BooleanField, "boolean"),
    (serializers.IntegerField | Priority, "integer"),
    (serializers.FloatField, "number"),
    (serializers.ListField, "array"),
)


def described(kind: type[Strict], meanings: Mapping[str, str]) -> tuple[dict[str, Json], list[str]]:
    """The schema's `properties` and `required`. A field with no entry in `meanings` keeps its help text."""
    fields = {name: field for name, field in kind().fields.items() if not field.read_only}
    properties = {name: _schema(field) for name, field in fields.items()}
    for name, field in fields.items():
        if meaning := meanings.get(name, field.help_text):
            properties[name]["description"] = meaning
    return properties, [name for name, field in fields.items() if field.required]


def _schema(field: Any) -> Json:
    schema: Json = {"type": next((name for kind, name in _TYPES if isinstance(field, kind)), "string")}
    if isinstance(field, serializers.ListField):
        schema["items"] = _schema(field.child)
    elif isinstance(field, Strict):
        schema = {"type": "object", "properties": described(type(field), {})[0]}
    elif isinstance(field, serializers.ChoiceField):
        schema["enum"] = list(field.choices)
    elif isinstance(field, serializers.CharField) and field.max_length:
        schema["maxLength"] = field.max_length
    return schema
