"""Imports for a web process. A large one is a job, since it would starve the process's other calls of the
interpreter, and leave its memory behind."""

import io
from dataclasses import asdict
from typing import IO, Any

from agents.members import workspaces
from boards.importers.importing import Options, import_plan
from boards.importers.reading import folders
from core.change import Progress
from core.jobs import jobs
from core.jobs.models import Job

# Below this, even a file of the shortest rows is imported in a few seconds and a few dozen megabytes.
LARGE_BYTES = 64 * 1024


def start_if_large(owner_id: int, actor: str, slug: str, file: IO[bytes], options: Options) -> Job | None:
    if not jobs.can_hand_over() or max(file.seek(0, io.SEEK_END), folders.unpacked_size(file)) <= LARGE_BYTES:
        return None
    return jobs.start("import", owner_id, actor, {"board": slug, "options": asdict(options)}, file)


def run_job(job: Job, file: IO[bytes], progress: Progress) -> Any:
    options = Options(**job.arguments["options"])
    with workspaces.acting_for(job) as caller:
        return import_plan(caller.owner_id, caller.actor, job.arguments["board"], file, options, progress)
