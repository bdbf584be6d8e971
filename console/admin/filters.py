"""The filters above a screen's list."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from boards.models import Board
from console.owner import visible

MOST_CHOICES = 200


class Filter(admin.SimpleListFilter):
    """Narrows a list to the rows whose `column` has the chosen value."""

    column: str

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.column: self.value()}) if self.value() else queryset


def choice_filter(name: str, choices: Sequence[tuple[str, Any]]) -> type[Filter]:
    class ByChoice(Filter):
        title = parameter_name = column = name

        def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
            return choices

    return ByChoice


def name_filter(name: str, model: Any, path: str) -> type[Filter]:
    """By one of the owner's boards or agents, which `path` leads to."""
    known_as = "slug" if model is Board else "name"

    class ByName(Filter):
        title = parameter_name = name

        def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
            self.own = visible(request, model)
            rows = self.own.order_by(known_as).values_list(known_as, "name")[:MOST_CHOICES]
            return [(value, label or value) for value, label in rows]

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if not self.value():
                return queryset
            ids = list(self.own.filter(**{known_as: self.value()}).values_list("id", flat=True))
            return queryset.filter(**{f"{path}__in": ids})

    return ByName


def only_board(request: HttpRequest) -> dict[str, Any]:
    """What a new row's form starts with: the board that the address names, or the owner's only one."""
    boards = visible(request, Board)
    ids = (boards.filter(slug=request.GET["board"]) if "board" in request.GET else boards).values_list("id")[:2]
    return {"board": ids[0][0]} if len(ids) == 1 else {}
