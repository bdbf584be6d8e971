"""The sidebar, and the tabs that group related screens."""

from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from agents.members.workspaces import memberships
from boards.access import Right
from boards.models import Board
from console import workspace
from console.owner import caller_of, may, visible

BOARDS_SHOWN = 12


class Section(NamedTuple):
    title: str
    icon: str
    #: URL names by tab title. The first is where the sidebar leads.
    tabs: dict[str, str]


SECTIONS = (
    Section("Overview", "space_dashboard", {"Overview": "index"}),
    Section(
        "Cards",
        "view_agenda",
        {
            "Cards": "boards_card_changelist",
            "Runs": "boards_run_changelist",
            "Comments": "boards_comment_changelist",
            "Dependencies": "boards_dependency_changelist",
        },
    ),
    Section(
        "Agents",
        "smart_toy",
        {
            "Agents": "agents_agent_changelist",
            "Grants": "boards_grant_changelist",
            "Scores": "agents_score_changelist",
            "Track records": "agents_record_changelist",
        },
    ),
    Section("Team", "groups", {"Team": "team"}),
    Section("Messages", "forum", {"Inbox": "messages", "All questions": "bus_question_changelist"}),
    Section("Bus map", "hub", {"Map": "map", "Links": "bus_link_changelist"}),
    Section("Schedules", "event_repeat", {"Schedules": "schedules_schedule_changelist"}),
    Section("Import", "upload_file", {"Import": "import"}),
    Section("Audit log", "history", {"Audit log": "audit_entry_changelist"}),
    Section(
        "Settings",
        "tune",
        {
            "Dispatch": "dispatch_queue_config_changelist",
            "Appearance": "appearance",
            "Members": "members_member_changelist",
            "Tokens": "agents_token_changelist",
            "Password": "password_change",
            "Owners": "auth_user_changelist",
            "Webhook hosts": "webhooks_allowedhost_changelist",
        },
    ),
)
_FOR_ADMINS = {"Owners", "Webhook hosts"}
_RIGHTS = {"Import": Right.MANAGE, "Dispatch": Right.MANAGE, "Members": Right.OWN}
_SECTION_OF_PAGE = {"card": "Cards", "agent": "Agents", "agent_act": "Agents", "question": "Messages"}


class Place(NamedTuple):
    title: str
    url: str
    current: bool = False
    icon: str = ""


def _page_name(request: HttpRequest) -> str:
    return getattr(request.resolver_match, "url_name", None) or ""


def tabs_of(section: Section, request: HttpRequest) -> list[Place]:
    return [
        Place(title, reverse(f"admin:{name}"), _page_name(request).startswith(name.removesuffix("changelist")))
        for title, name in section.tabs.items()
        if (caller_of(request).is_admin if title in _FOR_ADMINS else may(request, _RIGHTS.get(title, Right.VIEW)))
    ]


def of(request: HttpRequest) -> dict[str, Any]:
    sections, tabs = [], []
    for section in SECTIONS:
        if not (own := tabs_of(section, request)):
            continue
        current = any(tab.current for tab in own) or _SECTION_OF_PAGE.get(_page_name(request)) == section.title
        sections.append(Place(section.title, own[0].url, current, section.icon))
        if current and len(own) > 1:
            tabs = own
    caller = caller_of(request)
    boards = list(visible(request, Board).only("slug", "name").order_by("slug")[: BOARDS_SHOWN + 1])
    joined = list(memberships(caller.person_id))
    return {
        "workspaces": joined,
        "membership": next((one for one in joined if one.owner_id == caller.owner_id), None),
        "drawn_for": workspace.mark(caller),
        "sections": sections,
        "section": next((section for section in sections if section.current), None),
        "tabs": tabs,
        "sidebar_boards": boards[:BOARDS_SHOWN],
        "more_boards": len(boards) > BOARDS_SHOWN,
        "flower_url": settings.FLOWER_URL if caller.is_admin else "",
    }
