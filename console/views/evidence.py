"""What a run did: its diff and its output. A card's page asks for them apart, so that its redraws stay small."""

from typing import Any

from django.db.models import Max
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.html import format_html_join
from django.views.decorators.http import require_safe

from boards import access, run_logs
from boards.models import Card, Evidence, LogLine
from console import diffs, syntax
from console.owner import caller_of

#: A file with more lines is folded, and so are those that come after the page's share of lines.
LINES_PER_FILE = 400
LINES_PER_PAGE = 1500
MOST_FILES = 300
#: Output opens at its last lines.
LINES_OF_OUTPUT = 1000

_ROW = (
    '<div class="line {}"><button type="button" tabindex="-1" data-old="{}" data-new="{}" aria-label="Line {}">'
    "</button><code>{}</code></div>"
)


def changes(card: Card, run_id: str, only: str = "") -> dict[str, Any]:
    """What parts/diff.html shows. `only` is the number of one file, which is then unfolded whatever its size."""
    evidence = get_object_or_404(Evidence.objects.only("diff", "diff_cut"), run=run_id, run__card=card)
    files = diffs.parse(evidence.diff)
    unfolded, room = dict[int, diffs.File](), LINES_PER_PAGE
    for at, file in enumerate(files[:MOST_FILES]):
        if str(at) == only if only else len(file.lines) <= min(LINES_PER_FILE, room):
            unfolded[at], room = file, room - len(file.lines)
    syntax.colour(list(unfolded.values()))
    return {
        "card": card.id,
        "run": run_id,
        "files": [(file, _rows(file) if at in unfolded else None) for at, file in enumerate(files[:MOST_FILES])],
        "count": len(files),
        "added": sum(file.added for file in files),
        "removed": sum(file.removed for file in files),
        "is_cut": evidence.diff_cut or len(files) > MOST_FILES,
    }


def _rows(file: diffs.File) -> str:
    """Not a template's loop, which is slow over thousands of lines."""
    return format_html_join(
        "", _ROW, ((one.kind, one.old or "", one.new or "", one.new or one.old or "", one.html) for one in file.lines)
    )


@require_safe
def diff(request: HttpRequest, card_id: str, run_id: str) -> HttpResponse:
    only = request.GET.get("file", "")
    found = changes(access.find_card(caller_of(request), card_id), run_id, only)
    if not only:
        return TemplateResponse(request, "console/parts/diff.html", {"diff": found})
    for _, rows in found["files"]:
        if rows is not None:
            return HttpResponse(rows)
    raise Http404


@require_safe
def output(request: HttpRequest, card_id: str, run_id: str) -> HttpResponse:
    card, after = access.find_card(caller_of(request), card_id), request.GET.get("after", "")[:18]
    if after.isdecimal():
        return JsonResponse(run_logs.read(card, run_id, int(after)))
    last = LogLine.objects.filter(run=run_id).aggregate(n=Max("n", default=0))["n"]
    return JsonResponse(run_logs.read(card, run_id, max(0, last - LINES_OF_OUTPUT)))
