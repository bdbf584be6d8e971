"""Running another program: its output is kept, and nothing that it starts outlives it."""

from harness.process.runner import Process, how_it_ended, run, running

__all__ = ["Process", "how_it_ended", "run", "running"]
