"""What needs a person: things that will not come right by waiting."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.dispatch import Signal
from django.utils import timezone

from boards.models import WAITING, Card, Dependency, Hold
from dispatch_queue.models import Config, Notice
from dispatch_queue.scheduler import explain, snapshot

#: The list shows this many of each kind.
MOST = 100

#: Sent with `owner_id` while that owner has notices that were not sent.
notices_waiting = Signal()


@dataclass(frozen=True)
class Item:
    kind: str
    #: The same for as long as it is the same trouble.
    key: str
    detail: str
    board: str | None = None
    card: str | None = None
    agent: str | None = None
    #: What a person can do about it, as a sentence.
    cure: str = ""
    #: For kinds with several causes, which one it is.
    cause: str | None = None


#: Apps above this one add their own, as functions of an owner's id.
sources: list[Callable[[int], Iterable[Item]]] = []


def needs_a_person(config: Config) -> list[dict[str, Any]]:
    now = timezone.now()
    boards, agents = snapshot.boards(config), snapshot.agents(config, now)
    items = [*_out_of_attempts(config), *_stalled(config, boards), *_untakeable(config, boards, agents)]
    items += [*_questions(config), *_reviews(config), *_agents(agents, now)]
    return [asdict(item) for item in (*items, *(item for source in sources for item in source(config.owner_id)))]


def keep_notices(owner_id: int) -> None:
    """Makes a notice for each new item, and forgets those that are over, so that a relapse is news again."""
    config = Config.of(owner_id)
    if not config.notify_url:
        return
    items = {item["key"]: item for item in needs_a_person(config)}
    notices = Notice.objects.filter(owner_id=owner_id)
    sent = dict(notices.values_list("key", "sent_at"))
    if over := sent.keys() - items.keys():
        notices.filter(key__in=over).delete()
    new = [Notice(owner_id=owner_id, key=key, item=item) for key, item in items.items() if key not in sent]
    Notice.objects.bulk_create(new, ignore_conflicts=True)
    if any(sent.get(key) is None for key in items):
        notices_waiting.send(Notice, owner_id=owner_id)


def _brief(cards: Any) -> Any:
    return cards.select_related("board").only("key", "title", "status", "hold", "hold_reason", "lane", "board__slug")


def _out_of_attempts(config: Config) -> Iterator[Item]:
    held = Card.objects.filter(owner_id=config.owner_id, hold=Hold.ATTEMPTS).order_by("created_at")
    for card in _brief(held)[:MOST]:
        detail = f"'{card}' is out of attempts. {card.hold_reason}"
        yield Item("out_of_attempts", f"out_of_attempts:{card.id}", detail, card.board.slug, card.id)


def _questions(config: Config) -> Iterator[Item]:
    for card in _brief(Card.objects.filter(owner_id=config.owner_id, hold=Hold.QUESTION))[:MOST]:
        yield Item("question", f"question:{card.id}", f"'{card}' asks: {card.hold_reason}", card.board.slug, card.id)


def _reviews(config: Config) -> Iterator[Item]:
    for card in _brief(Card.objects.filter(owner_id=config.owner_id, status="in_review", runs__review__gt=""))[:MOST]:
        yield Item("review", f"review:{card.id}", f"'{card}' waits for your review.", card.board.slug, card.id)


def _stalled(config: Config, boards: list[Any]) -> Iterator[Item]:
    in_the_way = Q(Exists(Dependency.objects.filter(blocker=OuterRef("pk"), card__status__in=WAITING, card__hold="")))
    for board in boards:
        if board.gate is not None:
            behind = Card.objects.filter(board=board.id, status__in=WAITING, stage__gt=board.gate, hold="")
            in_the_way |= Q(Exists(behind), board=board.id, stage=board.gate)
    held = Card.objects.filter(~Q(hold=""), in_the_way, owner_id=config.owner_id).order_by("created_at")
    for card in _brief(held)[:MOST]:
        detail = f"Work on '{card.board.slug}' waits behind '{card}', which is held ({card.hold})."
        yield Item("stalled", f"stalled:{card.id}", detail, card.board.slug, card.id)


def _untakeable(config: Config, boards: list[Any], agents: list[Any]) -> Iterator[Item]:
    """One item for each lane, naming its first card: its other cards have the same cause and cure."""
    allowed = [agent for agent in agents if agent.obstacle != "agent_not_in_config"]
    stuck = [
        (board, stage, lane)
        for board in boards
        for stage, lane in board.lanes
        if snapshot.in_config(config, board) and not snapshot.takers(board, lane, allowed)
    ][:MOST]
    heads = [
        Card.objects.filter(board=board.id, stage=stage, lane=lane, candidate=True, offered=False)
        .order_by("-rank", "created_at", "id")
        .values_list("board", "lane", "id", "key", "title")[:1]
        for board, stage, lane in stuck
    ]
    by_id = {board.id: board for board in boards}
    for board_id, lane, card_id, key, title in heads[0].union(*heads[1:], all=True) if heads else ():
        reason = explain.no_taker(by_id[board_id], lane, agents)
        cause = reason.detail if reason else "Those that may are not among the config's agents."
        detail = f"No agent can take '{f'{key} {title}'.strip()}' or cards like it. {cause}"
        yield Item("no_agent", f"no_agent:{board_id}:{lane}", detail, by_id[board_id].slug, card_id)


def _agents(agents: list[Any], now: datetime) -> Iterator[Item]:
    for agent in agents:
        if agent.trips:
            detail = f"{agent.name} failed several cards in a row. It gets one, ever more rarely, until it succeeds."
            yield Item("agent_tripped", f"agent_tripped:{agent.id}", detail, agent=agent.name)
        if agent.obstacle in ("cost_budget", "run_budget"):
            key = f"budget_spent:{agent.id}:{now.date()}"
            yield Item("budget_spent", key, snapshot.agent_obstacle(agent).detail, agent=agent.name)
