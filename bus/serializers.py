"""The arguments of the bus's tools."""

from rest_framework import serializers

from api.serializers import Number, Strict
from core import limits


def body(meaning: str) -> serializers.CharField:
    """Kept as written. The lifecycle checks its length, so that every interface refuses alike."""
    return serializers.CharField(trim_whitespace=False, help_text=f"{meaning} At most {limits.BUS_TEXT:,} characters.")


class Waiting(Strict):
    wait_seconds = Number(
        default=0, min_value=0, help_text=f"How long to wait, up to {limits.WAIT_SECONDS}. Default: 0."
    )


class Asking(Waiting):
    project = serializers.CharField(max_length=limits.KEY, help_text="A project_id or name from list_projects.")
    question = body("The other agent has none of your context, so make it complete in itself.")


class Answer(Strict):
    answer = body("The answer.")


class Answering(Answer):
    question_id = serializers.CharField(max_length=limits.NAME, help_text="From check_messages.")


class Checking(Waiting):
    replay = serializers.BooleanField(
        default=False, help_text="Also show the outcomes that were reported in the last 24 hours."
    )
