from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from agents import owners
from agents.commanding import ReportingCommand
from core.change import change
from dispatch_queue.webhooks import hosts


class Command(ReportingCommand):
    help = "Let webhooks call a loopback or private host. This holds for every owner. With no host, list those allowed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("hosts", nargs="*", metavar="HOST[:PORT]")
        parser.add_argument("--remove", action="store_true", help="take the permission away")

    def run(self, **options: Any) -> Any:
        if options["hosts"]:
            # The audit log is kept by owner, and this belongs in an admin's.
            admin = User.objects.order_by("-is_superuser", "id").first() or owners.find_owner(None)
            with change(admin.pk, owners.actor_of(admin)) as current:
                for host in options["hosts"]:
                    (hosts.disallow if options["remove"] else hosts.allow)(current, host)
        return {"hosts": hosts.allowed()}

    def show(self, report: Any) -> None:
        self.say(f"Allowed: {', '.join(report['hosts']) or 'none'}")
