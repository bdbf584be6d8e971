"""What an admin decides for the whole instance."""

from typing import Any

from rest_framework import serializers

from agents import owners
from api.base import ApiView, operation
from api.serializers import Fields, Strict
from core.errors import NotFound
from dispatch_queue.webhooks import hosts


class NewOwner(Strict):
    username = serializers.CharField(max_length=150)
    admin = serializers.BooleanField(default=False, write_only=True)
    password = serializers.CharField(read_only=True)
    token = serializers.CharField(read_only=True)


class Hosts(Strict):
    hosts = serializers.ListField(child=serializers.CharField(max_length=300), max_length=1000)


class HostChange(Hosts):
    remove = serializers.BooleanField(default=False, help_text="Take the permission away.")


class Owners(ApiView):
    @operation(NewOwner, body=NewOwner, who="admin")
    def post(self, given: Fields) -> Any:
        """Create an owner
        The password and the token are shown only here."""
        return owners.add_owner(given["username"], given["admin"])


class WebhookHosts(ApiView):
    @operation(Hosts, who="admin")
    def get(self, given: Fields) -> Any:
        """The loopback and private hosts that every owner's webhooks may call"""
        return {"hosts": hosts.allowed()}

    @operation(Hosts, body=HostChange, who="admin")
    def post(self, given: Fields) -> Any:
        """Allow such hosts, or take the permission away"""
        if not self.caller.owner_id:
            raise NotFound("owner yet; make one with add_owner")
        with self.change() as change:
            for host in given["hosts"]:
                (hosts.disallow if given["remove"] else hosts.allow)(change, host)
        return {"hosts": hosts.allowed()}
