"""What an agent's calls on its work take and give, over REST and MCP alike."""

from typing import Any

from rest_framework import serializers

from agents.tokens import Caller
from api.card_calls import Card
from api.serializers import Fields, Number, Output, Strict, name, text
from boards import access, checklists, representations
from boards.lifecycle import reports
from boards.lifecycle.completions import Completion
from boards.lifecycle.subtasks import Subtask
from core import limits
from core.change import Change
from core.errors import Invalid
from dispatch_queue.agent_calls import claims, long_poll


class Waiting(Strict):
    wait = Number(required=False, min_value=0, help_text=f"Seconds. More than {limits.WAIT_SECONDS} counts as that.")


class Lease(Strict):
    lease_seconds = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=limits.SECONDS)


class Asking(Waiting, Lease):
    pass


class OnRun(Strict):
    run = serializers.CharField(max_length=limits.NAME)


class Seeing(Strict):
    seen = serializers.IntegerField(
        required=False, min_value=0, max_value=limits.NUMBER, help_text="The `n` of the last update that you have read."
    )


class Beat(OnRun, Lease, Seeing):
    pass


class Check(Strict):
    command = text(limits.REASON, allow_null=True)
    passed = serializers.BooleanField(required=False, allow_null=True)
    output = Output(required=False, allow_null=True, help_text=f"The last {limits.CHECK_OUTPUT:,} characters are kept.")


class Checked(Strict):
    branch = text(limits.GIT_NAME, allow_null=True)
    commit = text(limits.GIT_NAME, allow_null=True)
    check = Check(required=False, allow_null=True)


class Landing(Checked):
    landed_at = serializers.DateTimeField(
        required=False, allow_null=True, write_only=True, help_text="When the commit was the tip. Default: now."
    )


class Evidence(Landing):
    diff = Output(required=False, allow_null=True, help_text=f"It is cut past {limits.DIFF:,} characters.")
    diff_cut = serializers.BooleanField(read_only=True)
    saved = text(limits.GIT_NAME, allow_null=True, help_text="The git ref of work that did not land.")


class Costing(OnRun):
    cost = Number(required=False, allow_null=True, min_value=0, max_value=limits.NUMBER)
    tokens = serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=limits.TOKENS)


class Ending(Costing):
    evidence = Evidence(required=False, allow_null=True)


class Failing(Ending):
    reason = text(limits.REASON)


class Releasing(Failing):
    blameless = serializers.BooleanField(required=False, help_text="Neither the card nor the agent is at fault.")


class Questioning(Ending):
    question = serializers.CharField(max_length=limits.REASON)


class Completing(Ending, Lease, Seeing):
    result = text(limits.RESULT, allow_null=True)
    review = text(limits.REASON, allow_null=True, help_text="A reason why a person should review the result.")
    next = serializers.BooleanField(required=False, help_text="Also claim the next card, if there is one.")


class Approving(Costing, Seeing):
    comment = text(limits.COMMENT)


class Rejecting(Approving):
    comment = text(limits.COMMENT, required=True, allow_blank=False, help_text="What the agent should change.")


class NewSubtask(Strict):
    key = name(required=False, allow_blank=True, help_text="Default: its number in the list.")
    title = serializers.CharField(max_length=limits.TITLE)
    body = text(limits.BODY)
    blocked_on = serializers.ListField(
        child=serializers.CharField(max_length=limits.KEY),
        required=False,
        max_length=limits.LABELS,
        help_text="Keys of other subtasks, or of cards on the board.",
    )


class Splitting(Ending):
    cards = serializers.ListField(child=NewSubtask(), required=False, allow_empty=False)
    markdown = text(limits.BODY, help_text="A checklist, in place of `cards`.")


class EarlierResult(Strict):
    card = serializers.CharField()
    key = serializers.CharField(allow_null=True)
    title = serializers.CharField()
    result = serializers.CharField()
    branch = serializers.CharField(allow_null=True)
    commit = serializers.CharField(allow_null=True)


class Note(Strict):
    run = serializers.CharField()
    agent = serializers.CharField()
    outcome = serializers.CharField()
    text = serializers.CharField()
    saved = serializers.CharField(allow_null=True)
    commit = serializers.CharField(allow_null=True)


class Answered(Strict):
    question = serializers.CharField()
    answer = serializers.CharField(help_text="Empty if a person resumed the card without answering.")
    project = serializers.CharField(allow_null=True, help_text="The linked project that was asked, if one was.")


class Remark(Strict):
    author = serializers.CharField()
    body = serializers.CharField()


class UnderReview(Strict):
    agent = serializers.CharField()
    result = serializers.CharField()
    evidence = Evidence(allow_null=True)


class Context(Strict):
    instructions = serializers.CharField()
    plan = serializers.CharField(help_text="What the card's plan says around it.")
    results = EarlierResult(many=True)
    notes = Note(many=True)
    questions = Answered(many=True)
    comments = Remark(many=True)
    comments_omitted = serializers.IntegerField(help_text="How many earlier comments were left out.")
    budget = serializers.FloatField(allow_null=True, help_text="The cost that the agent has left today.")
    may_split = serializers.BooleanField(help_text="Whether to consider splitting: its subtasks would start unasked.")
    review = UnderReview(allow_null=True, help_text="For a review, the work to judge.")


class Update(Strict):
    n = serializers.IntegerField()
    kind = serializers.CharField(help_text="`comment` or `edit`.")
    author = serializers.CharField()
    text = serializers.CharField()


class Leased(Strict):
    run = serializers.CharField()
    lease_expires_at = serializers.DateTimeField()


class Renewal(Leased):
    updates = Update(many=True)
    awaited = serializers.IntegerField(
        help_text="How many of the card's questions on the bus have an outcome still to reach it."
    )


class Claim(Leased):
    kind = serializers.CharField(help_text="`work`, `review` or `answer`.")
    card = Card()
    context: Any = Context()


class Completed(Strict):
    card = Card()
    next = Claim(allow_null=True)


class Offers(Strict):
    offers = Card(many=True)
    claims = Claim(many=True)


def report_branch(change: Change, caller: Caller, slug: str, given: Fields) -> Fields:
    board = access.find_board(caller, slug)
    reports.note_tip(change, board.pk, given)
    changes = {"commit": given.get("commit"), "passed": (given.get("check") or {}).get("passed")}
    change.record("board.branch_reported", changes, board=board.slug)
    return representations.branch(board.pk)


def split(agent: Caller, card_id: str, given: Fields) -> Fields:
    listed, markdown = given.pop("cards", ()), given.pop("markdown", "")
    if bool(listed) == bool(markdown):
        raise Invalid("Give either 'cards' or 'markdown'.")
    parts = checklists.read(markdown) if markdown else [Subtask(**part) for part in listed]
    return claims.split(agent, card_id, parts=parts, **given)


async def complete(agent: Caller, card_id: str, given: Fields) -> Fields:
    completion = Completion(
        agent,
        card_id,
        given["run"],
        given.get("result") or "",
        review=(given.get("review") or "").strip(),
        **{part: given.get(part) for part in ("cost", "tokens", "evidence", "seen")},
    )
    return await long_poll.complete(
        completion, next_card=given.get("next", False), lease_seconds=given.get("lease_seconds")
    )
