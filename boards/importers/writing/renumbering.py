"""Gives cards new keys, and keeps whatever waited for them waiting for the same cards."""

from functools import partial

from boards import fields
from boards.lifecycle import cards, dependencies
from boards.models import Board, Card
from core.change import Change


def renumber(change: Change, board: Board, new_keys: dict[str, str]) -> None:
    """`new_keys` is by card id. Cards may swap their keys."""
    moving = Card.objects.filter(id__in=new_keys)
    renamed = {old: new_keys[card_id] for card_id, old in moving.values_list("id", "folded_key")}
    affected = new_keys.keys() | dependencies.dependents(new_keys)
    # The index that keeps keys unique is checked row by row, so all the old keys leave it first.
    moving.update(folded_key="")

    def edits(card: Card) -> cards.Fields:
        follow = partial(fields.follow_keys, new_keys=renamed, slug=board.slug, same_board=card.board_id == board.pk)
        source = {kind: old | {"labels": follow(old.get("labels", ()))} for kind, old in (card.source or {}).items()}
        return {"key": new_keys.get(card.id, card.key), "labels": follow(card.labels), "source": source or None}

    cards.edit_cards(change, ((card, edits(card)) for card in Card.objects.filter(id__in=affected).defer("body")))
