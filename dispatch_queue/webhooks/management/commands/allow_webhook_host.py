import json
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents import owners
from core.change import change
from core.errors import Refusal
from dispatch_queue.webhooks import hosts


class Command(BaseCommand):
    help = "Let every owner's webhooks call a host with a loopback or private address, and list the hosts allowed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("hosts", nargs="*", metavar="HOST[:PORT]")
        parser.add_argument("--remove", action="store_true", help="take the permission away")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["hosts"]:
            try:
                admin = User.objects.order_by("-is_superuser", "id").first() or owners.find_owner(None)
                with change(admin.pk, owners.actor_of(admin)) as current:
                    for host in options["hosts"]:
                        (hosts.disallow if options["remove"] else hosts.allow)(current, host)
            except Refusal as refusal:
                raise CommandError(refusal.detail) from None
        allowed = hosts.allowed()
        self.stdout.write(
            json.dumps({"hosts": allowed}) if options["json"] else f"Allowed: {', '.join(allowed) or 'none'}"
        )
