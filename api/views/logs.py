from typing import Any

from rest_framework import serializers

from agents.members import workspaces
from api.base import ApiView, operation
from api.serializers import Fields, Output, Strict, name
from api.work_calls import OnRun, Waiting
from boards import access, run_logs
from core import limits, threads, wakes

# A run's end sends no wake, so a reader also looks this often.
_LOOK_SECONDS = 1.0


class Logging(OnRun):
    lines = serializers.ListField(child=Output(), max_length=limits.LOG_LINES_PER_CALL)
    first = serializers.IntegerField(
        required=False, min_value=1, max_value=limits.NUMBER, help_text="The first line's `n`: a repeat adds nothing."
    )


class LogQuery(Waiting):
    run = name(required=False, help_text="Default: the latest claim.")
    after = serializers.IntegerField(required=False, min_value=0, max_value=2 * limits.NUMBER)


class LogLine(Strict):
    n = serializers.IntegerField()
    at = serializers.DateTimeField()
    text = serializers.CharField()


class Log(Strict):
    run = serializers.CharField(allow_null=True)
    live = serializers.BooleanField()
    lines = LogLine(many=True)


class RunLog(ApiView):
    @operation(Log, query=LogQuery, who="any")
    async def get(self, given: Fields, id: str) -> Any:
        """Read a run's live output
        With `wait`, it waits until there is a line after `after`, or the run has ended."""

        def read() -> Fields:
            workspaces.confirm(self.caller)
            return run_logs.read(access.find_card(self.caller, id), given.get("run", ""), given.get("after", 0))

        return await wakes.long_poll(
            run_logs.wake_key(id),
            given.get("wait", 0),
            lambda _: threads.api.run(read),
            lambda log: log["lines"] or (log["run"] and not log["live"]),
            _LOOK_SECONDS,
        )

    @operation(body=Logging, who="agent")
    async def post(self, given: Fields, id: str) -> None:
        """Add lines to a run's live output"""
        await run_logs.append(run_logs.Output(self.caller, id, **given))
