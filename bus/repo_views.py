"""What `dispatcher link` and `unlink` ask of the server. They write the repo's files themselves."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from agents.owners import actor_of
from api.base import ApiView, operation
from api.serializers import Fields, Strict, name
from boards import access
from bus import lifecycle
from bus.models import Repo
from bus.repos import entries
from core.change import change


class Address(Strict):
    base = serializers.CharField(help_text="With the token after it, this is the project's address.")
    token = serializers.CharField(allow_null=True, help_text="Null if there is none, or SECRET_KEY has changed since.")
    digest = serializers.CharField(allow_null=True, help_text="The SHA-256 of the token that works.")


class RepoPath(Strict):
    path = serializers.CharField(max_length=4096, trim_whitespace=False)
    board = name(allow_null=True, help_text="Null forgets the repo.")


class BusAddress(ApiView):
    tag = "bus"

    @operation(Address, right=access.Right.OWN)
    def get(self, given: Fields, slug: str) -> Any:
        """A project's present bus address"""
        return asdict(entries.address_of(access.find_board(self.caller, slug)))


class Repos(ApiView):
    tag = "bus"

    @operation(body=RepoPath, who="operator", right=access.Right.OWN)
    def post(self, given: Fields) -> None:
        """Say which board a repo on the server's machine speaks for
        The server writes to that folder when the token is rotated, so only a command on its machine may call this."""
        if given["board"]:
            with self.change() as current:
                lifecycle.add_repo(current, access.find_board(self.caller, given["board"]), given["path"])
        elif repo := Repo.objects.filter(path=given["path"]).select_related("board__owner").first():
            with change(repo.board.owner_id, actor_of(repo.board.owner)) as current:
                lifecycle.remove_repo(current, repo)
