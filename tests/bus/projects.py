"""Projects to test with, which call the lifecycle and the mailbox as the tools do."""

from agents.owners import actor_of
from boards.lifecycle.boards import create_board
from bus import identity, lifecycle, mailbox
from core.change import change


def by(owner):
    return change(owner.pk, actor_of(owner))


def body_of(fenced):
    return fenced.split("\n", 1)[1].rsplit("\n", 1)[0]


class Side:
    def __init__(self, owner, slug, **fields):
        self.owner = owner
        with by(owner) as current:
            self.board = create_board(current, slug, **fields)
            self.token = lifecycle.mint_token(current, self.board)

    @property
    def speaker(self):
        return identity.identify(self.token)

    def link(self, other, **options):
        with by(self.owner) as current:
            return lifecycle.link(current, self.board, other.board, **options)

    def ask(self, project, text="Which port?", wait=0):
        speaker = self.speaker
        with change(speaker.owner_id, speaker.actor) as current:
            return lifecycle.ask(current, speaker, project, text, wait).id

    def answer(self, question_id, text="8080"):
        speaker = self.speaker
        with change(speaker.owner_id, speaker.actor) as current:
            lifecycle.answer(current, question_id, text, target_id=speaker.board_id)

    def check(self, replay=False):
        return mailbox.take_messages(self.speaker, replay, give_way=False).result

    def outcomes(self, replay=False):
        return [(one["question_id"], one["status"]) for one in self.check(replay)["answers"]]

    def open_ids(self):
        return [one["question_id"] for one in self.check()["open_questions"]]
