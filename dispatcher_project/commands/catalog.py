"""Every command and where it lives, so that listing them or running one imports none of the others."""

from collections import namedtuple

#: `attribute` is a click command, or `main`: a function that takes the arguments and gives the exit status.
Entry = namedtuple("Entry", "module attribute summary")


def _ours(place: str, summary: str) -> Entry:
    module, _, attribute = place.rpartition(".")
    return Entry(f"dispatcher_project.commands.{module}", attribute, summary)


GROUPS = {
    "Run a plan": {
        "run": _ours("run.command.run", "Work through a plan in this repo, and leave the result on a branch"),
        "status": _ours("status.status", "Show what is going on, and what needs a person"),
        "report": _ours("report.report", "Show what landed, what it cost and what is left"),
    },
    "Work with cards": {
        "add": _ours("cards.add", "Add a card that agents may take"),
        "list": _ours("cards.list_cards", "List cards"),
        "show": _ours("showing.show", "Show a card, why it waits, and its evidence"),
        "why": _ours("cards.why", "Say why a card waits"),
        "logs": _ours("showing.logs", "Print what an agent wrote while it worked on a card"),
        "comment": _ours("cards.comment", "Comment on a card"),
        "answer": _ours("cards.answer", "Answer an agent's question"),
        "approve": _ours("cards.approve", "Accept a card that is in review"),
        "reject": _ours("cards.reject", "Send a card in review back"),
        "hold": _ours("bulk.hold", "Stop cards until they are resumed"),
        "resume": _ours("bulk.resume", "Lift the holds of cards"),
        "rerun": _ours("bulk.rerun", "Start cards afresh"),
        "edit_cards": _ours("bulk.edit_cards", "Edit cards alike"),
        "delete_cards": _ours("bulk.delete_cards", "Delete cards"),
        "import_cards": _ours("plans.import_cards", "Import a plan or a tracker's export"),
        "export_cards": _ours("plans.export_cards", "Write a board's cards to standard output"),
        "schedule": _ours("schedules.schedule", "Make a card at set times"),
    },
    "Manage agents and boards": {
        "add_agent": _ours("dispatching.add_agent", "Make an agent, and print its token"),
        "agent": _ours("settings.agent", "List, change, pause and remove agents"),
        "board": _ours("settings.board", "List, add, change and remove boards"),
        "member": _ours("members.member", "Let other people into your workspace"),
        "workspace": _ours("members.workspace", "List or leave the workspaces that you are in"),
        "config": _ours("settings.config", "Show or change the dispatch settings"),
        "dispatch": _ours("dispatching.dispatch", "Switch dispatch on or off, or preview a pass"),
        "rebalance": _ours("dispatching.rebalance", "Replace a board's routing rules"),
        "cancel_tasks": _ours("dispatching.cancel_tasks", "Take an agent's cards away"),
        "import_scores": _ours("plans.import_scores", "Load how good each model is at each role"),
    },
    "On an agent's machine": {
        "work": Entry("harness.cli", "main", "Wait for cards as an agent, and run a command on each"),
        "connect": Entry("harness.cli", "main", "Set up a coding client as an agent"),
        "link": _ours("linking.link", "Put a repo on the bus as a board's project"),
        "unlink": _ours("linking.unlink", "Take the bus's entry and hooks out of a repo"),
    },
    "Run the server": {
        "up": Entry(
            "dispatcher_project.running.up", "main", "Run everything in the foreground; --demo shows an example"
        ),
        "serve": Entry("dispatcher_project.running.serve", "main", "Run one part of a deployment"),
        "backup": Entry("dispatcher_project.data.commands", "main", "Write the whole instance to a file"),
        "restore": Entry("dispatcher_project.data.commands", "main", "Load a backup"),
        "add_owner": _ours("accounts.add_owner", "Make an owner, and print its password and token"),
        "allow_webhook_host": _ours("accounts.allow_webhook_host", "Let webhooks call a loopback or private host"),
    },
    "Set up this machine": {
        "login": _ours("accounts.login", "Send commands to a server elsewhere"),
        "logout": _ours("accounts.logout", "Forget the saved token"),
        "service": _ours("service.command.service", "Keep `up` or a `work` line running, also after a reboot"),
        "completion": _ours("completion.completion", "Print the completion script for a shell"),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


def overview() -> str:
    width = max(map(len, COMMANDS)) + 2
    lines = ["Usage: dispatcher COMMAND [OPTIONS]"]
    for title, group in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<{width}}{entry.summary}" for name, entry in group.items())]
    lines += [
        "",
        "Each command takes --help.",
        "Django's own, such as changepassword, work too: dispatcher help --commands",
    ]
    return "\n".join(lines)
