from typing import Any

from django.db.models import Q
from rest_framework import serializers

from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Fields, StrictModel, TextOrNull, name
from audit import models
from boards import access


class Entry(StrictModel):
    board = TextOrNull()
    card = TextOrNull()

    class Meta:
        model = models.Entry
        fields = ("id", "at", "actor", "action", "board", "card", "changes")


class AuditQuery(PageQuery):
    card = name(required=False)
    board = name(required=False)
    action = name(required=False)
    actor = serializers.CharField(required=False, max_length=200)
    newest = serializers.BooleanField(required=False, help_text="Newest first.")


class Audit(ApiView):
    @operation(page_of(Entry), query=AuditQuery)
    def get(self, given: Fields) -> Any:
        """The audit log, oldest first"""
        wanted = {field: given[field] for field in ("board", "action", "actor") if field in given}
        entries = access.visible(self.caller, models.Entry).filter(**wanted)
        if card := given.get("card"):
            # A large import records its cards in batches.
            batch = entries.filter(action="cards.created", changes__cards__contains=[card]).values_list("id", flat=True)
            entries = entries.filter(Q(card=card) | Q(id__in=list(batch[:1])))
        return self.page(entries, ["-id" if given.get("newest") else "id"], given, Entry)
