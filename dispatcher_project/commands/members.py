"""People who share a workspace: `member` for its owner, and `workspace` for those who join it."""

import click

from dispatcher_project.commands.base import command, connect
from dispatcher_project.commands.client import given, route
from dispatcher_project.commands.output import emit, table
from dispatcher_project.commands.settings import edit, list_rows, name_argument, remove, settings_argument


@click.group()
def member() -> None:
    """Let other people into your workspace. They act in it with --workspace."""


@command("list", under=member)
def list_members() -> None:
    """List members."""
    list_rows("members", "username", "role")


@command("add", under=member)
@name_argument
@click.option("--role", metavar="ROLE", help="viewer, which is the default, reviewer or manager.")
@click.option("--new-account", is_flag=True, help="Also make the account, and print its login. For admins.")
def add_member(name: str, role: str | None, new_account: bool) -> None:
    """Give an account a role in your workspace."""
    emit(connect().post("members", username=name, new_account=new_account, **given(role=role and role.lower())))


@command("edit", under=member)
@name_argument
@settings_argument
def edit_member(name: str, settings: tuple[str, ...]) -> None:
    """Show a member, after changing what is given, such as role=manager."""
    edit(route("members", name), settings)


@command("remove", under=member)
@name_argument
def remove_member(name: str) -> None:
    """End a member's access at once. The account stays."""
    remove("members", name)


@click.group()
def workspace() -> None:
    """List or leave the workspaces that you are in."""


@command("list", under=workspace)
def list_workspaces() -> None:
    """List your own workspace, and those of which you are a member."""
    rows = connect().as_myself().get("workspaces")["workspaces"]
    emit(rows, lambda _: table(["owner", "role"], ([row["owner"], row["role"]] for row in rows)))


@command(under=workspace)
@name_argument
def leave(name: str) -> None:
    """Give up your role in the workspace of the owner NAME."""
    connect().as_myself().delete(route("workspaces", name))
    emit({"left": name}, f"Left the workspace of {name}.")
