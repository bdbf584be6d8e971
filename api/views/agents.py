from collections.abc import Callable
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from agents import models
from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Fields, Strict, StrictModel, name, show, text
from boards import access
from boards.lifecycle import agents, boards, operator_actions
from boards.models import Board, Scope
from core import limits
from core.errors import Invalid, NotFound
from dispatch_queue.models import Config


class Agent(StrictModel):
    webhook_url = serializers.CharField(max_length=2000, required=False, allow_blank=True, allow_null=True)
    reports_to = name(required=False, allow_null=True, allow_blank=True, help_text="Gets its questions first.")
    paused = serializers.SerializerMethodField()

    class Meta:
        model = models.Agent
        fields: tuple[str, ...] = (
            *("name", "model", "max_concurrent", "max_runs_per_day", "max_cost_per_day", "webhook_url", "paused"),
            *("paused_until", "pause_reason", "tripped_until", "last_seen", "created_at", "title", "reports_to"),
        )

    def get_paused(self, agent: models.Agent) -> bool:
        return agent.is_paused(timezone.now())

    def validate_webhook_url(self, url: str | None) -> str:
        return url or ""


class NewAgent(Agent):
    token = serializers.CharField(required=False, help_text="Only the owner gets it.")
    webhook_secret = serializers.CharField(required=False, help_text="Only the owner gets it.")

    class Meta(Agent.Meta):
        fields = (*Agent.Meta.fields, "token", "webhook_secret")


class AgentToMake(Agent):
    boards = serializers.ListField(
        child=name(), required=False, max_length=1000, help_text="Boards to grant it. Missing ones are made."
    )
    scope = serializers.ChoiceField(Scope.values, default=Scope.WORK, help_text="Of those grants.")

    class Meta(Agent.Meta):
        fields = (*Agent.Meta.fields, "boards", "scope")


class Profile(Strict):
    name = serializers.CharField(read_only=True)
    model = serializers.CharField(max_length=200, allow_blank=True)
    max_concurrent = serializers.IntegerField(read_only=True)
    boards = serializers.ListField(child=serializers.CharField(), read_only=True)
    paused = serializers.BooleanField(read_only=True)
    paused_until = serializers.DateTimeField(read_only=True, allow_null=True)


class Pausing(Strict):
    until = serializers.DateTimeField(required=False, allow_null=True, help_text="Without it: until `resume`.")
    reason = text(limits.REASON)


class PausingMe(Pausing):
    blocked = serializers.BooleanField(required=False, help_text="Only a person can mend it: a login, say.")


class Cancelling(Strict):
    requeue = serializers.BooleanField(required=False, help_text="Pool the cards, rather than hold them.")


class Cancelled(Strict):
    cancelled = serializers.IntegerField()


class NewToken(Strict):
    token = serializers.CharField()


class NewSecret(Strict):
    webhook_secret = serializers.CharField()


class _AgentView(ApiView):
    def agent(self, name: str) -> models.Agent:
        return access.find_agent(self.caller.owner_id, name)

    def shown(self, agent: models.Agent, **secrets: str) -> Fields:
        return access.without_secrets(self.caller, show(Agent, agent) | secrets)

    def as_stored(self, given: Fields) -> Fields:
        if "reports_to" not in given:
            return given
        try:
            return given | {"reports_to": self.agent(given["reports_to"]) if given["reports_to"] else None}
        except NotFound as missing:
            raise Invalid(f"reports_to: {missing.detail}") from None

    def apply(self, name: str, verb: Callable[..., None], **given: Any) -> models.Agent:
        with self.change() as change:
            verb(change, agent := self.agent(name), **self.as_stored(given))
        return agent

    def profile(self, agent: models.Agent) -> Fields:
        cap = agent.max_concurrent or Config.of(agent.owner_id).max_concurrent_per_agent
        boards = list(access.visible(self.caller, Board).order_by("slug").values_list("slug", flat=True))
        return show(Profile, show(Agent, agent) | {"max_concurrent": cap, "boards": boards})


class Agents(_AgentView):
    @operation(page_of(Agent), query=PageQuery)
    def get(self, given: Fields) -> Any:
        """List agents"""
        page = self.page(access.visible(self.caller, models.Agent).select_related("reports_to"), ["name"], given, Agent)
        return page | {"results": [access.without_secrets(self.caller, one) for one in page["results"]]}

    @operation(NewAgent, body=AgentToMake, status=201)
    def post(self, given: Fields) -> Any:
        """Create an agent
        Its token and webhook secret are shown only here, and only to the owner."""
        access.require_for_secrets(self.caller, given)
        slugs, scope = given.pop("boards", ()), given.pop("scope")

        def make(change: Any) -> Fields:
            agent, token = agents.create_agent(change, **self.as_stored(given))
            for slug in slugs:
                boards.grant(change, agent, boards.ensure_board(change, slug), scope)
            return self.shown(agent, token=token, webhook_secret=agent.webhook_secret)

        return self.create(make)


class OneAgent(_AgentView):
    @operation(Agent)
    def get(self, given: Fields, name: str) -> Any:
        """Read an agent"""
        return self.shown(self.agent(name))

    @operation(Agent, body=Agent)
    def patch(self, given: Fields, name: str) -> Any:
        """Edit an agent"""
        access.require_for_secrets(self.caller, given)
        if given.pop("name", name) != name:
            raise Invalid("An agent's name cannot change.")
        return self.shown(self.apply(name, agents.edit_agent, **given))

    @operation(bulk=True)
    def delete(self, given: Fields, name: str) -> None:
        """Delete an agent
        Its running cards go back to the pool, and those pinned to it are held."""
        with self.change(agents.delete_agent) as change:
            agents.delete_agent(change, self.agent(name))


class CancelTasks(_AgentView):
    @operation(Cancelled, body=Cancelling, bulk=True)
    def post(self, given: Fields, name: str) -> Any:
        """Take away every card that an agent has claimed, is offered or is pinned to"""
        with self.change(operator_actions.cancel_tasks) as change:
            return {"cancelled": operator_actions.cancel_tasks(change, self.agent(name), **given)}


class PauseAgent(_AgentView):
    @operation(Agent, body=Pausing)
    def post(self, given: Fields, name: str) -> Any:
        """Stop offers to an agent"""
        return self.shown(self.apply(name, agents.pause, **given))


class ResumeAgent(_AgentView):
    @operation(Agent)
    def post(self, given: Fields, name: str) -> Any:
        """End an agent's pause, and reset its breaker"""
        return self.shown(self.apply(name, agents.resume))


class RotateToken(_AgentView):
    @operation(NewToken, right=access.Right.OWN)
    def post(self, given: Fields, name: str) -> Any:
        """Replace an agent's token"""
        with self.change() as change:
            return {"token": agents.rotate_token(change, self.agent(name))}


class RotateWebhookSecret(_AgentView):
    @operation(NewSecret, right=access.Right.OWN)
    def post(self, given: Fields, name: str) -> Any:
        """Replace an agent's webhook secret"""
        with self.change() as change:
            return {"webhook_secret": agents.rotate_webhook_secret(change, self.agent(name))}


class Me(_AgentView):
    @operation(Profile, who="agent")
    def get(self, given: Fields) -> Any:
        """The calling agent"""
        return self.profile(self.agent(self.caller.name))

    @operation(Profile, body=Profile, who="agent")
    def patch(self, given: Fields) -> Any:
        """Say which model the agent runs now"""
        return self.profile(self.apply(self.caller.name, agents.edit_agent, **given))


class PauseMe(_AgentView):
    @operation(Profile, body=PausingMe, who="agent")
    def post(self, given: Fields) -> Any:
        """Take no offers for now"""
        return self.profile(self.apply(self.caller.name, agents.pause, **given))


class ResumeMe(_AgentView):
    @operation(Profile, who="agent")
    def post(self, given: Fields) -> Any:
        """End the agent's own pause"""
        return self.profile(self.apply(self.caller.name, agents.resume))
