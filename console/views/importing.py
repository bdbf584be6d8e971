"""Import by upload. The browser sends the file twice, first for the dry run, so the server keeps nothing between."""

import hashlib
import io
import re
from typing import IO, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode

from boards.access import Right
from boards.importers.importing import Options, Summary
from boards.importers.uploads import import_here, start_if_large
from boards.models import Board
from console.forms.importing import ImportForm
from console.owner import REFUSALS, caller_of, cleaned, explain, require, visible, without_queueing
from console.pages import page
from core.errors import NotFound
from core.jobs import jobs
from core.jobs.models import Job

CARDS_SHOWN = 200
# The importer's messages name the command's options. On this page, these are its controls.
_CONTROLS = {
    r"Import again with --map .*": "Say what it means under “Not understood”.",
    r"([Pp])ass --map ('.*')": r"\1ut \2 in “Meanings”",
    r"with --prefix \(such as --prefix auth-\)": "with a “Prefix” (such as auth-)",
    r"pass --same-plan": "switch on “Same plan”",
    r"pass --restore-deleted": "switch on “Restore deleted”",
    r"Pass --order \w+ to": "Choose an “Order” to",
    r"with --claimable": "with “Claimable” switched on",
    r"To queue them: dispatcher rerun .*": "To queue them, choose them under Cards and press Rerun.",
}


def upload(request: HttpRequest) -> HttpResponse:
    require(request, Right.MANAGE)
    try:
        if request.method == "POST" or "job" in request.GET:
            return _start(request) if request.method == "POST" else _follow(request)
    except REFUSALS as error:
        return page(request, "parts/dry_run", error=_in_page_words(explain(error)))
    slugs = list(visible(request, Board).order_by("slug").values_list("slug", flat=True))
    form = ImportForm(initial={"board": request.GET.get("board") or (slugs[0] if len(slugs) == 1 else "")})
    return page(request, "import", title="Import a plan", form=form, slugs=slugs)


def _start(request: HttpRequest) -> HttpResponse:
    said = dict(cleaned(ImportForm(request.POST, request.FILES)))
    text, slug = said.pop("text"), said.pop("board")
    file = said.pop("file") or io.BytesIO(text.encode())
    said["path"] = said["path"] or getattr(file, "name", "")
    said["map"] = [line.strip() for line in (*said["map"].split("\n"), *request.POST.getlist("meant")) if line.strip()]
    fingerprint = _fingerprint(file, slug, said)
    options = Options(**said, dry_run=request.POST.get("previewed") != fingerprint, most_shown=CARDS_SHOWN)
    what = caller_of(request), slug, file, options
    if job := start_if_large(*what):
        return _progress(request, job, fingerprint)
    with without_queueing():
        return _outcome(request, import_here(*what), fingerprint, said["map"])


def _follow(request: HttpRequest) -> HttpResponse:
    number, fingerprint = request.GET["job"], request.GET.get("previewed", "")
    own = Job.objects.filter(owner_id=caller_of(request).owner_id, kind="import")
    if not (job := own.filter(pk=number[:18]).first() if number.isdecimal() else None):
        raise NotFound("such import")
    if not job.finished_at:
        return _progress(request, job, fingerprint)
    return _outcome(request, jobs.outcome(job), fingerprint, job.arguments["options"]["map"])


def _progress(request: HttpRequest, job: Job, fingerprint: str) -> HttpResponse:
    query = urlencode({"job": str(job.pk), "previewed": fingerprint}) + ("&setup" if "setup" in request.GET else "")
    return page(request, "parts/dry_run", job=jobs.describe(job), again=f"{request.path}?{query}")


def _outcome(request: HttpRequest, summary: Summary, fingerprint: str, meanings: list[str]) -> HttpResponse:
    if summary["dry_run"]:
        return page(
            request,
            "parts/dry_run",
            summary=summary,
            warnings=[_in_page_words(warning) for warning in summary["warnings"]],
            cards=summary["cards"],
            more=summary["created"] + summary["updated"] + summary["unchanged"] - len(summary["cards"]),
            fingerprint=fingerprint,
            form=ImportForm(initial={"map": "\n".join(meanings)}),
        )
    counts = "Imported: {created:,} new, {updated:,} updated, {unchanged:,} unchanged.".format(**summary)
    messages.success(request, counts + (f" Held: {summary['held']:,}." if summary["held"] else ""))
    onward = reverse("admin:index") if "setup" in request.GET else reverse("admin:board", args=[summary["board"]])
    return HttpResponse(status=204, headers={"HX-Redirect": onward})


def _in_page_words(message: str) -> str:
    for option, control in _CONTROLS.items():
        message = re.sub(option, control, message)
    return message


def _fingerprint(file: IO[bytes], *choices: Any) -> str:
    """Only the file and choices that were previewed are stored. Any others get a dry run of their own."""
    digest = hashlib.sha256(repr(choices).encode())
    while chunk := file.read(2**20):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()
