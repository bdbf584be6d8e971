"""Every route and tool: who may call it, and a call that is valid for the rightful caller.

`$name` stands for that attribute of the scene. A call with no name in its path or body is about the caller's own data.
"""

OPEN = {"healthz", "readyz", "api/schema", "api/docs", ""}

_RUN = {"run": "$run"}
_CHOSEN = {"cards": ["$card"]}
_CONFIG = {"GET": "owner", "PUT": "owner", "PATCH": "owner", "DELETE": "owner"}
_OWNED = {"GET": "owner", "PATCH": "owner", "DELETE": "owner"}

#: By route and method: the caller, or the caller and the body.
ROUTES = {
    "metrics": {"GET": "admin"},
    "api/me": {"GET": "agent", "PATCH": "agent"},
    "api/me/inbox": {"GET": "agent"},
    "api/me/next": {"POST": "agent"},
    "api/me/pause": {"POST": "agent"},
    "api/me/resume": {"POST": "agent"},
    "api/cards": {"GET": "any", "POST": ("any", {"board": "$board", "title": "New"})},
    "api/cards/<str:id>": {"GET": "any", "PATCH": ("any", {"priority": 3}), "DELETE": "owner"},
    "api/cards/<str:id>/why": {"GET": "any"},
    "api/cards/<str:id>/runs": {"GET": "any"},
    "api/cards/<str:id>/comments": {"GET": "any", "POST": ("any", {"body": "Hello"})},
    "api/cards/<str:id>/claim": {"POST": "agent"},
    "api/cards/<str:id>/heartbeat": {"POST": ("agent", _RUN)},
    "api/cards/<str:id>/complete": {"POST": ("agent", _RUN)},
    "api/cards/<str:id>/fail": {"POST": ("agent", _RUN)},
    "api/cards/<str:id>/release": {"POST": ("agent", _RUN)},
    "api/cards/<str:id>/ask": {"POST": ("agent", _RUN | {"question": "Which?"})},
    "api/cards/<str:id>/answer": {"POST": ("owner", {"answer": "That one"})},
    "api/cards/<str:id>/log": {"GET": "any", "POST": ("agent", _RUN | {"lines": ["Hello"]})},
    "api/cards/<str:id>/hold": {"POST": "owner"},
    "api/cards/<str:id>/resume": {"POST": "owner"},
    "api/cards/<str:id>/rerun": {"POST": "owner"},
    "api/cards/<str:id>/approve": {"POST": "owner"},
    "api/cards/<str:id>/reject": {"POST": ("owner", {"comment": "Again"})},
    "api/cards/hold": {"POST": ("owner", _CHOSEN)},
    "api/cards/resume": {"POST": ("owner", {"filter": {"board": "$board"}})},
    "api/cards/rerun": {"POST": ("owner", _CHOSEN)},
    "api/cards/edit": {"POST": ("owner", _CHOSEN | {"add_labels": ["new"]})},
    "api/agents": {"GET": "owner", "POST": ("owner", {"name": "new"})},
    "api/agents/<str:name>": _OWNED,
    "api/agents/<str:name>/cancel-tasks": {"POST": "owner"},
    "api/agents/<str:name>/pause": {"POST": "owner"},
    "api/agents/<str:name>/resume": {"POST": "owner"},
    "api/agents/<str:name>/webhook-secret": {"POST": "owner"},
    "api/agents/<str:name>/token": {"POST": "owner"},
    "api/boards": {"GET": "any", "POST": ("owner", {"slug": "new"})},
    "api/boards/<str:slug>": _OWNED | {"GET": "any"},
    "api/boards/<str:slug>/rebalance": {"POST": ("owner", {"routing": []})},
    "api/boards/<str:slug>/import": {"POST": "owner"},
    "api/boards/<str:slug>/export": {"GET": "owner"},
    "api/boards/<str:slug>/branch": {"GET": "any", "POST": ("any", {"commit": "abc"})},
    "api/boards/<str:slug>/report": {"GET": "owner"},
    "api/boards/<str:slug>/bus": {"GET": "owner"},
    "api/boards/<str:slug>/bus-token": {"POST": "owner"},
    "api/boards/<str:slug>/bus-address": {"GET": "owner"},
    "api/owners": {"POST": ("admin", {"username": "newcomer"})},
    "api/webhook-hosts": {"GET": "admin", "POST": ("admin", {"hosts": []})},
    "api/dispatcher/pass": {"POST": "owner"},
    "api/scores/import": {"POST": "owner"},
    "api/repos": {"POST": ("operator", {"path": "/nowhere", "board": None})},
    "api/grants": {"GET": "owner", "POST": ("owner", {"agent": "$agent", "board": "$far_board"})},
    "api/grants/<int:id>": _OWNED,
    "api/dispatcher/config": _CONFIG,
    "api/dispatcher/config/<str:username>": _CONFIG,
    "api/dispatcher/preview": {"GET": "owner"},
    "api/dispatcher/status": {"GET": "owner"},
    "api/dispatcher/attention": {"GET": "owner"},
    "api/schedules": {"GET": "owner", "POST": ("owner", {"board": "$board", "cron": "@yearly", "title": "New"})},
    "api/schedules/<int:id>": _OWNED,
    "api/jobs/<int:id>": {"GET": "owner"},
    "api/audit": {"GET": "owner"},
    "api/scores": {"GET": "owner", "POST": ("owner", {"model": "new", "role": "review", "score": 1})},
    "api/scores/<int:id>": _OWNED,
    "api/links": {"GET": "owner", "POST": ("owner", {"boards": ["$board", "$far_board"]})},
    "api/links/<int:id>": _OWNED,
    "api/questions": {"GET": "owner"},
    "api/questions/<str:id>": {"GET": "owner"},
    "api/questions/<str:id>/answer": {"POST": ("owner", {"answer": "Yes"})},
    "api/questions/<str:id>/close": {"POST": "owner"},
}

_CARD = {"card": "$card"}
#: By mount and tool: the arguments.
TOOLS = {
    "mcp": {
        "next_card": {},
        "list_cards": {},
        "get_card": _CARD,
        "claim_card": _CARD,
        "comment": _CARD | {"body": "Hello"},
        "create_card": {"board": "$board", "title": "New"},
        "heartbeat": _CARD | _RUN,
        "append_log": _CARD | _RUN | {"lines": ["Hi"]},
        "complete_card": _CARD | _RUN,
        "fail_card": _CARD | _RUN,
        "release_card": _CARD | _RUN,
        "ask_owner": _CARD | _RUN | {"question": "Why?"},
        "report_branch": {"board": "$board"},
        "read_more": {"part": "x-0"},
        "set_model": {"model": "m"},
        "pause": {},
        "resume": {},
    },
    "bus": {
        "list_projects": {},
        "check_messages": {"replay": True},
        "ask_agent": {"project": "$far_board", "question": "Why?"},
        "answer_agent": {"question_id": "$question", "answer": "Yes"},
    },
}
