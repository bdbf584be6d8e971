"""Import by upload. The browser sends the file twice, first for the dry run, so the server keeps nothing between."""

import hashlib
import io
from typing import IO, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from boards.importers.importing import Options
from boards.importers.uploads import import_upload
from boards.models import Board
from console.forms.importing import ImportForm
from console.owner import REFUSALS, caller_of, cleaned, explain, without_queueing
from console.pages import page

CARDS_SHOWN = 200


def upload(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    if request.method != "POST":
        slugs = list(Board.objects.filter(owner_id=caller.owner_id).order_by("slug").values_list("slug", flat=True))
        form = ImportForm(initial={"board": request.GET.get("board") or (slugs[0] if len(slugs) == 1 else "")})
        return page(request, "import", title="Import a plan", form=form, slugs=slugs)
    try:
        said = dict(cleaned(ImportForm(request.POST, request.FILES)))
        text, slug = said.pop("text"), said.pop("board")
        file = said.pop("file") or io.BytesIO(text.encode())
        fingerprint = _fingerprint(file, slug, said)
        options = Options(**said, dry_run=request.POST.get("previewed") != fingerprint)
        with without_queueing():
            summary = import_upload(caller.owner_id, caller.actor, slug, file, options)
    except REFUSALS as error:
        return page(request, "parts/dry_run", error=explain(error))
    if options.dry_run:
        shown = summary["cards"][:CARDS_SHOWN]
        more = len(summary["cards"]) - len(shown)
        return page(request, "parts/dry_run", summary=summary, cards=shown, more=more, fingerprint=fingerprint)
    messages.success(
        request, "Imported: {created:,} new, {updated:,} updated, {unchanged:,} unchanged.".format(**summary)
    )
    onward = reverse("admin:index") if "setup" in request.GET else reverse("admin:board", args=[summary["board"]])
    return HttpResponse(status=204, headers={"HX-Redirect": onward})


def _fingerprint(file: IO[bytes], *choices: Any) -> str:
    """Only the file and choices that were previewed are stored. Any others get a dry run of their own."""
    digest = hashlib.sha256(repr(choices).encode())
    while chunk := file.read(2**20):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()
