from django.urls import path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from api import imports
from api.views import agents, audit, boards, cards, config, dispatcher, logs, metrics, operator_actions, probes, reports, scores, work

# Routes are tried in order, so the busiest come first.
_VIEWS = {
    "api/cards/<str:id>/complete": work.Complete,
    "api/me/next": work.Next,
    "api/cards": cards.Cards,
    "api/cards/<str:id>/heartbeat": work.Heartbeat,
    "api/cards/<str:id>/log": logs.RunLog,
    "api/me/inbox": work.Inbox,
    "api/cards/<str:id>/claim": work.ClaimCard,
    "api/cards/<str:id>/fail": work.Fail,
    "api/cards/<str:id>/release": work.Release,
    "api/cards/<str:id>/ask": work.Ask,
    "api/cards/hold": operator_actions.HoldMany,
    "api/cards/resume": operator_actions.ResumeMany,
    "api/cards/rerun": operator_actions.RerunMany,
    "api/cards/edit": operator_actions.EditMany,
    "api/cards/<str:id>": cards.OneCard,
    "api/cards/<str:id>/why": cards.Why,
    "api/cards/<str:id>/comments": cards.Comments,
    "api/cards/<str:id>/runs": cards.Runs,
    "api/cards/<str:id>/hold": operator_actions.Hold,
    "api/cards/<str:id>/resume": operator_actions.Resume,
    "api/cards/<str:id>/rerun": operator_actions.Rerun,
    "api/cards/<str:id>/approve": operator_actions.Approve,
    "api/cards/<str:id>/reject": operator_actions.Reject,
    "api/cards/<str:id>/answer": operator_actions.AnswerCard,
    "api/me": agents.Me,
    "api/me/pause": agents.PauseMe,
    "api/me/resume": agents.ResumeMe,
    "api/agents": agents.Agents,
    "api/agents/<str:name>": agents.OneAgent,
    "api/agents/<str:name>/cancel-tasks": agents.CancelTasks,
    "api/agents/<str:name>/pause": agents.PauseAgent,
    "api/agents/<str:name>/resume": agents.ResumeAgent,
    "api/agents/<str:name>/token": agents.RotateToken,
    "api/agents/<str:name>/webhook-secret": agents.RotateWebhookSecret,
    "api/boards": boards.Boards,
    "api/boards/<str:slug>": boards.OneBoard,
    "api/boards/<str:slug>/rebalance": boards.Rebalance,
    "api/boards/<str:slug>/import": imports.Import,
    "api/boards/<str:slug>/export": imports.Export,
    "api/boards/<str:slug>/branch": reports.Branch,
    "api/boards/<str:slug>/report": reports.BoardReport,
    "api/grants": boards.Grants,
    "api/grants/<int:id>": boards.OneGrant,
    "api/dispatcher/config": config.OwnConfig,
    "api/dispatcher/config/<str:username>": config.AnyConfig,
    "api/dispatcher/preview": dispatcher.Preview,
    "api/dispatcher/status": dispatcher.Status,
    "api/dispatcher/attention": dispatcher.Attention,
    "api/audit": audit.Audit,
    "api/scores": scores.Scores,
    "api/scores/<int:id>": scores.OneScore,
    "healthz": probes.Alive,
    "readyz": probes.Ready,
    "metrics": metrics.Metrics,
}
_SCHEMA = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2, OpenApiJsonRenderer])

urlpatterns = [
    *(path(route, view.as_view()) for route, view in _VIEWS.items()),
    path("api/schema", _SCHEMA, name="schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="schema"), name="api-docs"),
]
