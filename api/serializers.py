"""Strict serializers, and the fields that several resources share."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from django.db import models
from rest_framework import serializers

from api.codec import refuse_deep_nesting
from core import limits

Fields = dict[str, Any]


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


class Output(serializers.CharField):
    """What a program printed. It may hold a NUL character, which PostgreSQL cannot store."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_blank=True, trim_whitespace=False, **options)
        # They look at each character in Python, and the JSON parser has already refused what is not Unicode.
        self.validators = []

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).replace("\0", "\N{REPLACEMENT CHARACTER}")


class TextOrNull(serializers.CharField):
    """Shows an empty text as null."""

    def __init__(self) -> None:
        super().__init__(read_only=True, allow_null=True)

    def to_representation(self, value: str) -> Any:
        return value or None


class Strict(serializers.Serializer[Any]):
    """Refuses what it would otherwise ignore: a misspelt field must not look like success."""

    def to_internal_value(self, data: Any) -> Fields:
        if isinstance(data, Mapping):
            writable = [field.field_name for field in self._writable_fields]
            if unknown := [name for name in data if name not in writable]:
                fault = f"This cannot be given here. Known fields: {', '.join(map(str, writable)) or 'none'}."
                raise serializers.ValidationError({name: [fault] for name in unknown[:10]})
        return super().to_internal_value(data)


class StrictModel(Strict, serializers.ModelSerializer[Any]):
    serializer_field_mapping = {**serializers.ModelSerializer.serializer_field_mapping, models.FloatField: Number}


def name(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=limits.NAME, **options)


def text(most: int, **options: Any) -> serializers.CharField:
    """Kept exactly as it was written."""
    options = {"required": False, "allow_blank": True} | options
    return serializers.CharField(max_length=most, trim_whitespace=False, **options)


class Nothing(Strict):
    pass


class Changed(Strict):
    changed = serializers.IntegerField()


class Problem(Strict):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()


@cache
def _shared(kind: type[Strict], partial: bool = False) -> Strict:
    # Building a serializer's fields costs more than using them, and using them keeps no state.
    return kind(partial=partial)


def read(kind: type[Strict], data: Any, *, partial: bool = False) -> Fields:
    refuse_deep_nesting(data)
    return _shared(kind, partial).run_validation(data)


def show(kind: type[Strict], instance: Any) -> Fields:
    return _shared(kind).to_representation(instance)
