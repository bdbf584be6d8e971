"""Makes an owner for each line of its input, without the second that a command takes to start and hash a password."""

import json
import sys

from django.contrib.auth.hashers import PBKDF2PasswordHasher

from agents.owners import add_owner


def serve():
    # A hash names its own rounds, so the server accepts these passwords with its settings unchanged.
    PBKDF2PasswordHasher.iterations = 1
    for line in sys.stdin:
        print(json.dumps(add_owner(*json.loads(line))), flush=True)
