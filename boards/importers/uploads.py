"""Imports for a web process. A large one is a job, since it would starve the process's other calls of the
interpreter, and leave its memory behind."""

import io
from dataclasses import asdict
from typing import IO, Any

from django.db import transaction

from agents.members import workspaces
from agents.tokens import Caller
from boards.importers.importing import Options, Summary, import_plan
from boards.importers.reading import folders
from core.change import Progress
from core.jobs import jobs
from core.jobs.models import Job

# Below this, even a file of the shortest rows is imported in a few seconds and a few dozen megabytes.
LARGE_BYTES = 64 * 1024


def start_if_large(caller: Caller, slug: str, file: IO[bytes], options: Options) -> Job | None:
    if not jobs.can_hand_over() or max(file.seek(0, io.SEEK_END), folders.unpacked_size(file)) <= LARGE_BYTES:
        return None
    return jobs.start("import", caller.owner_id, caller.actor, {"board": slug, "options": asdict(options)}, file)


@transaction.atomic
def import_here(caller: Caller, slug: str, file: IO[bytes], options: Options) -> Summary:
    summary = import_plan(caller.owner_id, caller.actor, slug, file, options)
    workspaces.confirm(caller)
    return summary


def run_job(job: Job, file: IO[bytes], progress: Progress) -> Any:
    options = Options(**job.arguments["options"])
    with workspaces.acting_for(job) as caller:
        return import_plan(caller.owner_id, caller.actor, job.arguments["board"], file, options, progress)
