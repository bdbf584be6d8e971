"""Plans in, and boards out, as files."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request

from api import problems
from api.base import ApiView, operation
from api.serializers import Fields, Problem, Strict
from api.views.jobs import JobView, may_be_a_job
from boards import access
from boards.importers.exporting import EXPORT_FORMATS, as_download
from boards.importers.importing import BOARD_ORDERS, FORMATS, HELP, Options
from boards.importers.uploads import import_here, start_if_large
from core import limits


class Upload(Strict):
    file = serializers.FileField()
    format = serializers.ChoiceField(FORMATS, required=False, help_text=HELP["format"])
    order = serializers.ChoiceField(list(BOARD_ORDERS), required=False, help_text=HELP["order"])
    prefix = serializers.CharField(required=False, allow_blank=True, help_text=HELP["prefix"])
    claimable = serializers.BooleanField(default=False, help_text=HELP["claimable"])
    dry_run = serializers.BooleanField(default=False, help_text=HELP["dry_run"])
    same_plan = serializers.BooleanField(default=False, help_text=HELP["same_plan"])
    restore_deleted = serializers.BooleanField(default=False, help_text=HELP["restore_deleted"])
    path = serializers.CharField(required=False, allow_blank=True, max_length=1000, help_text=HELP["path"])
    map = serializers.ListField(child=serializers.CharField(max_length=500), required=False, help_text=HELP["map"])


class PlannedCard(Strict):
    action = serializers.ChoiceField(["created", "updated", "unchanged"])
    key = serializers.CharField()
    title = serializers.CharField()
    status = serializers.CharField()
    priority = serializers.IntegerField()
    labels = serializers.ListField(child=serializers.CharField())
    position = serializers.IntegerField()
    wave = serializers.IntegerField(allow_null=True)
    hold = serializers.CharField(allow_blank=True)
    hold_reason = serializers.CharField(allow_blank=True)
    assignee = serializers.CharField(allow_null=True)


class NotUnderstood(Strict):
    kind = serializers.CharField()
    value = serializers.CharField()
    cards = serializers.IntegerField(help_text="How many it holds.")
    choices = serializers.ListField(child=serializers.CharField(), help_text="What `map` can say that it means.")


class Imported(Strict):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    held = serializers.IntegerField(help_text="Cards that were not understood, or have just left the file.")
    unknown = NotUnderstood(many=True)
    new_board = serializers.BooleanField()
    dependencies = serializers.IntegerField(help_text="Those that the file states, without parents and children.")
    warnings = serializers.ListField(child=serializers.CharField())
    board = serializers.CharField()
    format = serializers.ChoiceField(FORMATS)
    order = serializers.ChoiceField(list(BOARD_ORDERS))
    dry_run = serializers.BooleanField()
    next_step = serializers.CharField(help_text="How to start the cards.")
    cards = PlannedCard(many=True, required=False, help_text="In a dry run: the cards, in the board's order.")


class ExportQuery(Strict):
    format = serializers.ChoiceField(list(EXPORT_FORMATS), default="jsonl")


class Import(JobView):
    tag = "boards"
    parser_classes = (MultiPartParser,)
    max_bytes = limits.IMPORT_BYTES

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # While the owner is in another long job this call is tried again and again, so find out before reading.
        with self.change():
            pass

    @may_be_a_job(Imported)
    @operation(Imported, body=Upload, bulk=True)
    def post(self, given: Fields, slug: str) -> Any:
        """Import a plan or a tracker's export
        Makes the board if needed. Stores all of the file or none of it. With the header `Prefer: respond-async`,
        a large file is answered with 202 and its job."""
        file = given.pop("file")
        given["path"] = given.get("path") or (file.name if "." in file.name else "")
        what = self.caller, slug, file, Options(**given)
        job = start_if_large(*what)
        return self.answer_for(job) if job else import_here(*what)


class Export(ApiView):
    tag = "boards"

    @extend_schema(
        responses={(200, kind): str for kind in EXPORT_FORMATS.values()} | {("default", problems.MEDIA_TYPE): Problem}
    )
    @operation(query=ExportQuery, bulk=True)
    def get(self, given: Fields, slug: str) -> Any:
        """Export a board's cards, in a form that an import reads"""
        return as_download(access.find_board(self.caller, slug), given["format"])
