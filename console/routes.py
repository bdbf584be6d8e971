"""The pages beside the model screens. The site puts each behind its login."""

from collections.abc import Callable
from typing import Any

from console.views import agent, board, bus, card, card_actions, evidence, home, importing, report, schedules, search

PAGES: list[tuple[str, Callable[..., Any], str]] = [
    ("", home.overview, "index"),
    ("chart/", home.throughput, "chart"),
    ("news/", home.news, "news"),
    ("switch/", home.switch, "switch"),
    ("token/", home.rotate_token, "rotate_token"),
    ("appearance/", home.appearance, "appearance"),
    ("search/", search.search, "search"),
    ("import/", importing.upload, "import"),
    ("board/<slug>/", board.kanban, "board"),
    ("board/<slug>/report/", report.morning, "board_report"),
    ("board/<slug>/report/read/", report.mark_read, "board_report_read"),
    ("board/<slug>/plan/", board.plan, "board_plan"),
    ("board/<slug>/routing/", board.routing, "board_routing"),
    ("board/<slug>/routing/add/", board.add_rule, "board_add_rule"),
    ("board/<slug>/routing/<verb>/", board.move_rule, "board_move_rule"),
    ("board/<slug>/grant/", board.set_grant, "board_grant"),
    ("board/<slug>/repos/", board.repos, "board_repos"),
    ("board/<slug>/bus-token/", board.mint_bus_token, "board_bus_token"),
    ("board/<slug>/export.<extension>", board.export, "board_export"),
    ("card/<card_id>/", card.detail, "card"),
    ("card/<card_id>/<run_id>/diff/", evidence.diff, "run_diff"),
    ("card/<card_id>/<run_id>/output/", evidence.output, "run_output"),
    ("card/<card_id>/<verb>/", card_actions.act, "card_act"),
    ("agent/<name>/", agent.detail, "agent"),
    ("agent/<name>/<verb>/", agent.act, "agent_act"),
    ("schedule-times/", schedules.next_times, "schedule_times"),
    ("messages/", bus.inbox, "messages"),
    ("messages/<question_id>/", bus.question, "question"),
    ("messages/<question_id>/<verb>/", bus.settle, "question_act"),
    ("map/", bus.bus_map, "map"),
    ("map/link/", bus.link, "link"),
]
