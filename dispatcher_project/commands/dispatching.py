"""Who gets which cards: `dispatch`, `rebalance`, `add_agent` and `cancel_tasks`."""

import click

from dispatcher_project.commands.base import NAME, board_option, command, connect
from dispatcher_project.commands.client import Client, Json, given, route
from dispatcher_project.commands.jobs import call_and_wait
from dispatcher_project.commands.output import counted, emit, say, some, warn
from dispatcher_project.errors import OperatorError

CONFIG = "dispatcher/config"


@command()
@click.option("--enable", is_flag=True, help="Switch dispatch on, and run a pass.")
@click.option("--disable", is_flag=True, help="Switch it off: offers are withdrawn, claims stay.")
@click.option("--dry-run", is_flag=True, help="Show what a pass would do, also while it is off.")
@board_option("With --enable: dispatch only these boards. May be repeated.", multiple=True)
@click.option("--all-boards", is_flag=True, help="With --enable: dispatch every board.")
def dispatch(enable: bool, disable: bool, dry_run: bool, board: tuple[str, ...], all_boards: bool) -> None:
    """Run one pass, preview it, or switch dispatch on or off."""
    if enable + disable + dry_run > 1:
        raise click.UsageError("Give only one of --enable, --disable and --dry-run.")
    if bool(board) + all_boards > enable:
        raise click.UsageError("--board or --all-boards goes with --enable.")
    api = connect()
    config = api.patch(CONFIG, boards=board or None) if board or all_boards else api.get(CONFIG)
    if dry_run:
        report = {"enabled": config["enabled"], **api.get("dispatcher/preview")}
    else:
        report = api.post("dispatcher/pass", **({"enabled": enable} if enable or disable else {}))
    emit(report, lambda _: _show_pass(api, report, config["boards"], dry_run))


def _show_pass(api: Client, report: Json, boards: list[str] | None, dry_run: bool) -> None:
    say("Dispatch is on." if report["enabled"] else "Dispatch is off. `dispatch --enable` switches it on.")
    if boards is not None and (others := [one["slug"] for one in api.each("boards") if one["slug"] not in boards]):
        say(f"The config leaves out {some(others)}. `dispatch --enable --all-boards` takes in every board.")
    if report["enabled"] or dry_run:
        say(f"{'A pass would offer' if dry_run else 'Offered'} {counted(len(report['assignments']), 'card')}.")
    for one in report["assignments"]:
        say(f"  {one.get('key') or one['card']} on {one['board']}: {one['why']}")


class _TakesSeveralRules(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Reads `--rule A B` as `--rule A --rule B`, since click gives an option a fixed number of values."""
        spelled: list[str] = []
        for word in args:
            spelled += ["--rule", word] if spelled[-2:-1] == ["--rule"] and not word.startswith("-") else [word]
        return super().parse_args(ctx, spelled)


@command(cls=_TakesSeveralRules)
@board_option("The board whose rules are replaced.", required=True)
@click.option(
    "--rule",
    multiple=True,
    metavar="LABEL=AGENT...",
    help="Also LABEL=A,B for several agents, and title:TEXT=AGENT. The first rule that matches a card wins.",
)
@click.option("--clear", is_flag=True, help="Remove all rules.")
def rebalance(board: str, rule: tuple[str, ...], clear: bool) -> None:
    """Replace a board's routing rules, and count the unfinished cards that now go to other agents."""
    if bool(rule) == clear:
        raise click.UsageError("Give either --rule or --clear.")
    emit(call_and_wait(connect(), "POST", route("boards", board, "rebalance"), {"routing": list(map(_rule, rule))}))


def _rule(text: str) -> Json:
    match, _, names = text.rpartition("=")
    agents = [name.strip().removeprefix("@") for name in names.split(",") if name.strip()]
    if not match.strip() or not agents:
        raise OperatorError(f"A rule is LABEL=AGENT or title:TEXT=AGENT, not '{text}'.")
    return {"title" if match.startswith("title:") else "label": match.removeprefix("title:"), "agents": agents}


@command()
@click.argument("name")
@board_option("A board to work on. May be repeated.", multiple=True)
@click.option("--manage", is_flag=True, help="It may also create and edit cards there.")
@click.option("--model", help="The model that it runs.")
@click.option("--title", help="Its job in the team, such as Architect.")
@click.option("--reports-to", type=NAME, metavar="AGENT", help="Its questions go to this agent first.")
@click.option("--max-concurrent", type=int, metavar="N", help="Cards that it may have at once.")
def add_agent(name: str, board: tuple[str, ...], manage: bool, **fields: object) -> None:
    """Make an agent, any missing board and the grants, and print its token, which is not shown again."""
    agent = connect().post("agents", name=name, boards=board, scope=scope_of(manage), **given(**fields))
    emit(given(name=agent["name"], token=agent.get("token")))
    if "token" not in agent:
        warn(f"Only the workspace's owner can get its token, with: dispatcher agent token {agent['name']}")


def scope_of(manage: bool) -> str:
    return "project_tasks_manage" if manage else "project_tasks"


@command()
@click.argument("agent", type=NAME)
@click.option("--requeue", is_flag=True, help="Pool the cards, rather than hold them.")
def cancel_tasks(agent: str, requeue: bool) -> None:
    """Take away every card that an agent has claimed, is offered or is pinned to, and hold them."""
    emit(connect().post(route("agents", agent.removeprefix("@"), "cancel-tasks"), requeue=requeue))
