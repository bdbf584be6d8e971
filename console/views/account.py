"""What is a person's own in any workspace: which one they are in, and their token."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from agents import owners
from agents.members import lifecycle, workspaces
from console import workspace
from console.owner import button, without_queueing
from console.pages import page
from core.change import change


@button
def switch_workspace(request: HttpRequest) -> HttpResponse:
    caller = workspaces.enter(workspace.at_home(request), request.POST.get("owner", ""))
    return workspace.switch(request, caller.owner_id)


@button
def leave_workspace(request: HttpRequest) -> HttpResponse:
    person, owner = workspace.at_home(request), request.POST.get("owner", "")
    with without_queueing():
        lifecycle.leave(person, owner)
    messages.success(request, f"You have left the workspace of {owner}.")
    return workspace.switch(request, person.owner_id)


@button
def rotate_token(request: HttpRequest) -> HttpResponse:
    person = workspace.at_home(request)
    with without_queueing(), change(person.owner_id, person.actor) as own:
        token = owners.rotate_owner_token(own)
    onward = reverse("admin:agents_token_changelist")
    return page(request, "secrets", title="Your new API token", secrets={"API token": token}, onward=onward)
