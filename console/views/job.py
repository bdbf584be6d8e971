"""The page on which a person follows a bulk action that runs as a job."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from boards.access import Right
from console.owner import caller_of, require, visible
from console.pages import is_poll, page
from core.errors import NotFound
from core.jobs import jobs
from core.jobs.models import Job
from dispatch_queue import bulk

#: By kind: the page's title, and what is said at the end.
_WORDS = {
    "hold": ("Holding cards", "Held {changed:,} cards."),
    "resume": ("Resuming cards", "Resumed {changed:,} cards."),
    "rerun": ("Restarting cards", "Restarted {changed:,} cards."),
    "edit": ("Editing cards", "Edited {changed:,} cards."),
    "delete": ("Deleting cards", "Deleted {changed:,} cards."),
    "rebalance": ("Routing cards", "Routing is saved. Unfinished cards that now go to other agents: {changed:,}."),
    "delete_board": ("Deleting a board", "Deleted {board}."),
}


def start_if_large(request: HttpRequest, kind: str, arguments: dict[str, Any], then: str) -> HttpResponse | None:
    """The way to the job's page, which leads on to `then`. None if the caller should do the work itself."""
    require(request, Right.MANAGE)
    if job := bulk.start_if_large(caller_of(request), kind, arguments):
        return redirect(f"{reverse('admin:job', args=[job.pk])}?{urlencode({'then': then})}")
    return None


def follow(request: HttpRequest, job_id: int) -> HttpResponse:
    if not (job := visible(request, Job).filter(pk=job_id, kind__in=_WORDS).first()):
        raise NotFound("such job")
    title, done = _WORDS[job.kind]
    if not job.finished_at:
        return page(request, "parts/job" if is_poll(request) else "job", title=title, job=jobs.describe(job))
    if job.error:
        messages.error(request, job.error["detail"])
    else:
        messages.success(request, done.format(board=job.arguments.get("board"), **jobs.outcome(job) or {}))
    then = request.GET.get("then", "")
    onward = then if then[:1] == "/" and url_has_allowed_host_and_scheme(then, None) else reverse("admin:index")
    return HttpResponse(status=204, headers={"HX-Redirect": onward}) if is_poll(request) else redirect(onward)
