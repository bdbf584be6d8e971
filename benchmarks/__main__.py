"""Prints each measure as a Markdown row, beside the references of the same run."""

import argparse
import asyncio
import os
import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks import (
    commands,
    footprint,
    landing,
    latency,
    logs,
    long_jobs,
    scaling,
    stalls,
    streams,
    survey,
    throughput,
)
from benchmarks.references import floor, hop
from benchmarks.stage import PAUSE, Stage, percentile
from tests.support.instance import Instance


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


@dataclass
class Run:
    instance: Instance
    scale: float
    against: Path | None
    floor: float = 0
    hop: float = 0

    def size(self, full: int) -> int:
        return max(10, round(full * self.scale))

    def stage(self) -> Stage:
        return Stage(self.instance)

    def in_hops(self, measure: str, times: list[float], *shares: int) -> None:
        for share in shares:
            seconds = percentile(times, share)
            row(f"{measure}, p{share}", f"{seconds * 1000:.1f} ms", f"{seconds / self.hop:.1f} hops")

    async def references(self) -> None:
        self.floor = await floor.requests_a_second(self.instance, 5)
        self.hop = hop.seconds(self.instance, 200, PAUSE)
        row("the floor", f"{self.floor:,.0f} requests/s", "")
        row("the hop", f"{self.hop * 1000:.1f} ms", "")

    async def idle(self) -> None:
        row("`up` on existing data until ready", f"{footprint.seconds_to_start(self.instance):.1f} s", "")
        async with self.stage() as stage:
            await stage.enable()
            megabytes, share = footprint.idle(self.instance, self.size(30))
        row("all of `up` at idle", f"{megabytes:.0f} MB PSS, {share:.1f}% of a core", "")

    async def latency(self) -> None:
        async with self.stage() as stage:
            self.in_hops("card created until claimed", await latency.create_to_claim(stage, self.size(500)), 50, 99)
        async with self.stage() as stage:
            times = await latency.create_to_claim(stage, self.size(500), others := self.size(1000))
            self.in_hops(f"the same with {others:,} other agents waiting", times, 50, 99)
        async with self.stage() as stage:
            times = await latency.create_to_any_claim(stage, self.size(500), others)
            self.in_hops(f"the same where any of the {others:,} could take it", times, 50, 99)
        async with self.stage() as stage:
            times = await latency.completion_to_next(stage, self.size(300))
            self.in_hops("completion until another agent holds the next step", times, 50)

    async def bus(self) -> None:
        async with self.stage() as stage:
            self.in_hops("bus: ask, answer, inline reply", await latency.question_to_answer(stage, self.size(200)), 50)

    async def drain(self) -> None:
        cards = 10 * self.size(1000)
        async with self.stage() as stage:
            rest = await throughput.drain(stage, cards, mcp=False)
            row("64 agents draining 10 boards by REST", f"{rest:,.0f} cards/s", f"{rest / self.floor:.2f} of the floor")
        async with self.stage() as stage:
            mcp = await throughput.drain(stage, cards, mcp=True)
            row("the same through `/mcp`", f"{mcp:,.0f} cards/s", f"{mcp / rest:.2f} of REST")

    async def stream(self) -> None:
        for kind in ("pinned", "pooled"):
            async with self.stage() as stage:
                rate = await streams.steady(stage, self.size(200), pinned=kind == "pinned")
            measure = f"{streams.AGENTS} agents each have a card created, claim it and complete it, {kind}"
            row(measure, f"{rate:,.0f} cards/s", f"{rate / self.floor:.2f} of the floor")

    async def pinned(self) -> None:
        seconds = []
        for agents in (100, many := max(100, self.size(1000))):
            async with self.stage() as stage:
                seconds.append(await streams.among_pinned(stage, agents, self.size(300)))
        result = f"{seconds[0] * 1000:.1f} and {seconds[1] * 1000:.1f} ms"
        row(
            f"`next` and `complete` among 100 and {many:,} pinned agents",
            result,
            f"{seconds[1] / seconds[0]:.2f} times",
        )

    async def logs(self) -> None:
        seconds = []
        for loggers in (0, 100):
            async with self.stage() as stage:
                seconds.append(percentile(await logs.claims_beside(stage, self.size(200), loggers), 50))
        measure = f"card created until claimed, p50, without and with 100 agents logging {logs.LINES_A_SECOND} lines/s"
        row(measure, f"{seconds[0] * 1000:.1f} and {seconds[1] * 1000:.1f} ms", f"{seconds[1] / seconds[0]:.2f} times")

    async def memory(self) -> None:
        row("all of `up` after the measures above", f"{footprint.idle(self.instance, 1)[0]:.0f} MB PSS", "")

    async def waiting(self) -> None:
        for count in (10, self.size(2000), self.size(10_000)):
            async with self.stage() as stage:
                await latency.crowd(stage, count)
                await stage.enable()
                threads, connections = footprint.threads_and_connections(self.instance)
                megabytes, _ = footprint.idle(self.instance, 0.1)
                held = f"{threads} web threads, {connections} database connections, {megabytes:.0f} MB"
                row(f"{count:,} waiting agents", held, "")

    async def imports(self) -> None:
        async with self.stage() as stage:
            rate, peak = throughput.import_by_command(stage, cards := self.size(100_000))
            row(f"import of {cards:,} cards with dependencies", f"{rate:,.0f} cards/s, {peak:.0f} MB", "")
        async with self.stage() as stage, self.stage() as neighbour:
            importing = asyncio.create_task(asyncio.to_thread(neighbour.load, "big", throughput.backlog(cards)))
            times = await latency.create_to_claim(stage, self.size(100))
            await importing
            self.in_hops("card created until claimed, during another owner's import", times, 50, 99)

    async def commands(self) -> None:
        seconds = commands.seconds_by_command(self.stage())
        django = seconds.pop("Django")
        for name, took in seconds.items():
            row(f"`dispatcher {name}`", f"{took * 1000:.0f} ms", f"{took / django:.2f} of loading Django")

    async def jobs(self) -> None:
        cards = self.size(100_000)
        ours = await long_jobs.costs(self.stage(), cards)
        theirs = await long_jobs.costs_in(self.against, cards) if self.against else {}
        for name, (seconds, cpu) in ours.items():
            ratio = f"{cpu / ours['import'][1]:.2f} of the import's CPU time"
            if theirs:
                ratio = f"{theirs[name][0] / seconds:.1f} times as fast, {theirs[name][1] / cpu:.1f} by CPU time"
            row(f"{name}, {cards:,} cards", f"{seconds:.1f} s, {cpu:.1f} s of CPU", ratio)

    async def stalls(self) -> None:
        for where, board in stalls.BOARDS.items():
            async for name, stall, seconds in stalls.longest(self.stage(), board, cards := self.size(100_000)):
                measure = f"longest stall on {where} during the {name}, {cards:,} cards"
                row(measure, f"{stall:.2f} s of {seconds:.1f} s", f"{stall / seconds:.2f} of the job")

    async def landing(self) -> None:
        for measure in landing.MEASURES:
            row(*await asyncio.to_thread(measure, self.instance))

    async def survey(self) -> None:
        for cells in await asyncio.to_thread(survey.rows, self.size(100)):
            row(*cells)

    async def scaling(self) -> None:
        found = {}
        for cards in (1000, huge := max(1000, self.size(1_000_000))):
            for case in scaling.CASES:
                async with self.stage() as stage:
                    found[case, cards] = await scaling.seconds_per_pass(stage, case, cards)
        for case in scaling.CASES:
            measures = (f"a pass with 1,000 and {huge:,} cards, 90% {case}", "the whole call around it")
            for measure, small, large in zip(measures, found[case, 1000], found[case, huge], strict=True):
                row(measure, f"{small * 1000:.1f} and {large * 1000:.1f} ms", f"{large / small:.2f} times")


MEASURES = (
    *("idle", "latency", "bus", "stream", "drain", "logs", "memory", "pinned", "waiting"),
    *("imports", "jobs", "stalls", "commands", "landing", "survey", "scaling"),
)


async def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"some of {', '.join(MEASURES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="shrink every size, as with 0.1")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, to compare `jobs` with")
    chosen = parser.parse_args()
    if unknown := set(chosen.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(unknown)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"{os.cpu_count()} cores\n\n| measure | result | ratio |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, Instance(folder, web_processes=2) as instance:
        run = Run(instance, chosen.scale, chosen.against)
        await run.references()
        for name in chosen.measures or MEASURES:
            await getattr(run, name)()


uvloop.run(main())
