"""Runs a command in the test's process and transaction, as it runs where only the database is at hand."""

import json
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from click.testing import CliRunner
from django.core.signals import request_finished

from dispatcher_project import cli
from dispatcher_project.commands import connecting
from dispatcher_project.errors import OperatorError


@dataclass
class Done:
    status: int
    out: str
    err: str


@contextmanager
def in_this_process(env=None):
    with (
        mock.patch.dict(os.environ, env or {}),
        # The end of a download would close the connection that holds the test's transaction.
        mock.patch.object(request_finished, "send"),
        # Django has put a database of the test's own in the place of the one that DATABASE_URL names.
        mock.patch.object(connecting, "is_ours", return_value=True),
    ):
        yield


def attempt(*arguments, input=None, env=None):
    with in_this_process(env), CliRunner().isolation(input) as (out, err, _):
        status = cli.run([str(word) for word in arguments])
        sys.stdout.flush()
        return Done(status, out.getvalue().decode(), err.getvalue().decode())


def text(*arguments, **options):
    """What it printed. Raises OperatorError with its complaint if it fails."""
    done = attempt(*arguments, **options)
    if done.status:
        raise OperatorError(done.err)
    return done.out


def report(*arguments, **options):
    return json.loads(text(*arguments, "--json", **options))
