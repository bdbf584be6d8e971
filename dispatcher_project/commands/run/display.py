"""A run's live progress, on standard error. Off a terminal, only the harnesses' lines are printed."""

from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from dispatcher_project.commands.client import Json
from dispatcher_project.commands.output import age, money, plain
from dispatcher_project.commands.status import unfinished


class Display:
    def __init__(self, names: dict[str, str]) -> None:
        """`names` gives each agent's short name."""
        self._names = names
        self._width = max(map(len, names.values()))
        self._console = Console(stderr=True, highlight=False)
        self._live = Live(console=self._console, transient=True, refresh_per_second=8, redirect_stdout=False)
        self._spinner = Spinner("dots", style="cyan")
        self._last_note = ""
        self._starting = set(names)
        self._greetings: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def line(self, agent: str, text: str) -> None:
        """Until it waits for cards, each harness says the same about the repo. That is shown once."""
        if agent in self._starting:
            words = text.partition(" ")[2]
            if "is waiting for cards" in words:
                self._starting.remove(agent)
                return
            if words in self._greetings:
                return
            self._greetings.add(words)
        self._console.print(
            Text.assemble((f"{self._names[agent]:<{self._width}} ", "cyan"), plain(text)), soft_wrap=True
        )

    def note(self, text: str) -> None:
        if text != self._last_note:
            self._console.print(Text(plain(text), "yellow"), soft_wrap=True)
        self._last_note = text

    def update(self, status: Json, board: Json) -> None:
        total = sum(board["cards"].values())
        done = total - unfinished(board)
        agents = [agent for agent in status["agents"] if agent["name"] in self._names]
        counts = {"in review": board["cards"]["in_review"], "held": board["held"]}
        facts = [f"{done} of {total} done", *(f"{count} {what}" for what, count in counts.items() if count)]
        if cost := sum(agent["cost_today"] for agent in agents):
            facts.append(f"cost today {money(cost)}")
        top = Table.grid(padding=(0, 2))
        top.add_row(Text(board["slug"], "bold"), ProgressBar(total, done, width=24), " · ".join(facts))
        rows = Table.grid(Column(width=1), Column(), Column(no_wrap=True, ratio=1), padding=(0, 1), expand=True)
        for agent in agents:
            cards = [f"{card['key'] or card['card']} {card['title']} ({age(card['since'])})" for card in agent["cards"]]
            doing = Text(plain(cards[0])) if cards else Text(plain(agent["detail"] or "waiting for a card"), "dim")
            rows.add_row(self._spinner if cards else "", self._names[agent["name"]], doing)
        needs = [item for item in status["needs_a_person"] if item["board"] == board["slug"]]
        notes = [Text(plain(item["detail"]), "yellow", no_wrap=True, overflow="ellipsis") for item in needs[:3]]
        self._live.update(Group("", top, rows, *notes))
