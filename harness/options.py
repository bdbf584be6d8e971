"""What `dispatcher work` is asked to do. The defaults are those of the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AgentSpec:
    token: str = field(repr=False)
    command: Sequence[str]
    client: str | None = None
    model: str | None = None
    concurrency: int = 1


@dataclass(frozen=True)
class Options:
    url: str
    dir: Sequence[str] = ()
    once: bool = False
    idle_exit: int | None = None
    timeout: int = 14_400
    silence: int = 1_800
    lease: int = 60
    quota_pause: int = 900
    quota_text: str | None = None
    pass_token: bool = False
    verbose: bool = False
    no_log: bool = False
    in_place: bool = False
    # These stand in for what dispatcher.toml says.
    check: str | None = None
    check_timeout: int | None = None
    setup: str | None = None
    branch: str | None = None
    remote: str | None = None
    plan: str | None = None
