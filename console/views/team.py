"""The Team page."""

from django.http import HttpRequest
from django.template.response import TemplateResponse

from boards import access
from boards.lifecycle import agents
from console import team
from console.owner import button, caller_of, writing
from console.pages import live, page


@live
def chart(request: HttpRequest) -> TemplateResponse:
    rows, count = team.rows(caller_of(request))
    return page(request, "team", title="Team", rows=rows, count=count, has_lines=any(row.depth for row in rows))


@button
def place(request: HttpRequest, name: str) -> str:
    with writing(request) as change:
        agent, above = access.find_agent(change.owner_id, name), request.POST.get("reports_to")
        manager = access.find_agent(change.owner_id, above) if above else None
        agents.edit_agent(change, agent, title=request.POST.get("title", "").strip(), reports_to=manager)
    return f"{agent} reports to {manager}." if manager else f"The questions of {agent} go straight to a person."
