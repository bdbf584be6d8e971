"""Imports for a web process. A large one gets a process of its own, since it would starve the other calls of the
interpreter, and leave its memory behind."""

import gc
import io
import os
import pickle
import shutil
import subprocess
import sys
from tempfile import TemporaryFile
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import Error

from boards.importers.importing import Options, Summary, import_plan
from core.change import OwnerBusy, may_wait
from core.errors import Refusal

# Below this, the import is over before another process would have started.
LARGE_BYTES = 1024 * 1024
_CHILD = f"import django; django.setup(); import {__name__} as uploads; uploads.serve_parent()"


def import_upload(owner_id: int, actor: str, slug: str, file: IO[bytes], options: Options) -> Summary:
    if file.seek(0, io.SEEK_END) <= LARGE_BYTES:
        return import_plan(owner_id, actor, slug, file, options)
    with TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=pickle.dumps((copy.fileno(), owner_id, actor, slug, options, may_wait.get())),
            stdout=subprocess.PIPE,
            pass_fds=[copy.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            check=True,
        )
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def serve_parent() -> None:
    descriptor, owner_id, actor, slug, options, patient = pickle.load(sys.stdin.buffer)
    os.nice(10)
    gc.freeze()
    may_wait.set(patient)
    outcome: Any
    try:
        with open(descriptor, "rb") as file:
            outcome = import_plan(owner_id, actor, slug, file, options)
    except (Refusal, ValidationError, OwnerBusy, Error) as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
