"""The operator's token, with which commands on the server's machine need no login.

It is `dsl_KEY.OWNER`. `up` makes the key anew at each start and keeps it in the data folder, beside the database's own
address, so it gives nobody more than they had. A command that runs the app itself makes one that never leaves it.
"""

import hmac
import os
from urllib.parse import unquote

from django.contrib.auth.models import User

from core.errors import Unauthorized, first

PREFIX = "dsl_"
VARIABLE = "DISPATCHER_OPERATOR_KEY"


def owner_behind(token: str) -> User | None:
    """The owner that the token names, else the first. None while there is no owner at all."""
    key, _, name = token.removeprefix(PREFIX).partition(".")
    if not (ours := os.environ.get(VARIABLE)) or not hmac.compare_digest(key.encode(), ours.encode()):
        raise Unauthorized
    owners = User.objects.filter(is_active=True).order_by("id")
    return first(owners.filter(username=unquote(name)), f"owner named '{unquote(name)}'") if name else owners.first()
