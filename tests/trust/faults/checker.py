"""Compares what clients were told with what the server kept. It uses none of the product's code."""

from collections import Counter, defaultdict

from tests.trust.faults import plan, team
from tests.trust.faults.replay import Replay

_OUTCOMES = {"complete": "completed", "fail": "failed", "release": "released"}


def breaches(evidence):
    """Each broken promise, as (rule, detail)."""
    notes = defaultdict(list)
    for note in evidence["journal"]:
        notes[note["what"]].append(note)
    checks = (_cards_kept, _runs_kept, _comments_kept, _no_overlap, _questions_kept, _charged_fairly, _finished)
    checks += (team.breaches,)
    return [breach for check in checks for breach in check(notes, evidence)] + list(Replay(evidence).breaches())


def _cards_kept(notes, evidence):
    audited = Counter(entry["card"] for entry in evidence["audit"] if entry["action"] == "card.created")
    for note in notes["card"]:
        kept = evidence["cards"].get(note["card"], {})
        if any(kept.get(name) != value for name, value in note["posted"].items()) or not audited[note["card"]]:
            yield "no lost write", f"card {note['posted']['key']} was acknowledged, and is now {kept or 'gone'}"
    for card in evidence["cards"].keys() - {note["card"] for note in notes["card"]}:
        yield "no doubled write", f"card {card} is there, and its owner was never told of it"


def _runs_kept(notes, evidence):
    runs = {run["id"]: run for card in evidence["runs"].values() for run in card}
    audited = Counter((entry["action"], entry["changes"].get("run")) for entry in evidence["audit"])
    for note in notes["claim"]:
        run = runs.get(note["run"], {})
        if not (run.get("claimed_at") and run["agent"] == note["agent"] and audited["card.claimed", note["run"]]):
            yield "no lost write", f"{note['agent']} was given {note['run']}, which is now {run or 'gone'}"
    for verb, outcome in _OUTCOMES.items():
        for note in notes[verb]:
            run = runs.get(note["run"], {})
            kept = (run.get("state"), run.get("result")) == (outcome, note.get("result", ""))
            if not (kept and audited[f"card.{outcome}", note["run"]]):
                yield "no lost write", f"{note['run']} was acknowledged as {outcome}, and is now {run or 'gone'}"
    for (action, run), times in audited.items():
        if run and times > 1:
            yield "no doubled write", f"{run} has {times} entries of {action}"
    results = defaultdict(set)
    for note in notes["complete"]:
        results[note["card"]].add(note["run"])
    for card, its_runs in evidence["runs"].items():
        results[card].update(run["id"] for run in its_runs if run["state"] == "completed")
    for card, accepted in results.items():
        if len(accepted) > 1:
            yield "one result", f"card {card} has results from {sorted(accepted)}"


def _comments_kept(notes, evidence):
    for note in notes["comment"]:
        times = [comment["body"] for comment in evidence["comments"].get(note["card"], ())].count(note["body"])
        if times != 1:
            yield "no doubled write" if times else "no lost write", f"'{note['body']}' is there {times} times"


def _no_overlap(notes, evidence):
    """By the agents' records alone: once a later claim was handed out, nothing from an earlier one was accepted."""
    claims = defaultdict(dict)
    for note in notes["claim"]:
        claims[note["card"]].setdefault(note["run"], note["at"])
    accepted = defaultdict(list)
    for note in (note for verb in ("heartbeat", "complete") for note in notes[verb]):
        accepted[note["run"]].append(note["sent_at"])
    for card, held in claims.items():
        # A claim can reach its agent late, so two runs overlap only if each was accepted after the other began.
        for one, other in ((one, other) for one in held for other in held if one < other):
            if max(accepted[one], default=0) > held[other] and max(accepted[other], default=0) > held[one]:
                yield "one live run", f"{one} and {other} were both live on card {card}"


def _questions_kept(notes, evidence):
    questions = evidence["questions"]
    for what, kept_as in (("question", "question"), ("answer", "answer")):
        for note in notes[what]:
            if questions.get(note["question"], {}).get(kept_as) != note["text"]:
                yield "no lost write", f"the {what} '{note['text']}' was acknowledged, and is not kept"
    heard = defaultdict(list)
    for note in notes["heard"]:
        heard[note["question"]].append(note)
    for note in notes["question"]:
        times = heard[note["question"]]
        if not times or not all(plan.answer_to(note["text"]) + "\n" in one["text"] for one in times):
            yield "bus", f"'{note['text']}' got {[one['text'] for one in times] or 'no answer'}"
        if sum(not one["replayed"] for one in times) > 1:
            yield "bus", f"the answer to '{note['text']}' was reported twice"


def _charged_fairly(notes, evidence):
    """A card has used no more attempts than agents have failed it, crashed on it or dawdled over it."""
    mishaps = Counter(note["card"] for note in notes["mishap"])
    for card in evidence["cards"].values():
        if card["attempts"] > mishaps[card["id"]]:
            yield "attempts", f"card {card['key']} was charged {card['attempts']}, after {mishaps[card['id']]} mishaps"


def _finished(notes, evidence):
    acknowledged = {note["card"] for note in notes["complete"]}
    for card in evidence["cards"].values():
        if card["status"] != "done":
            yield "finished", f"card {card['key']} is {card['status']}"
        elif card["id"] not in acknowledged:
            yield "finished", f"card {card['key']} is done, and no agent was told so"
    for note in notes["stall"]:
        yield "finished", "the run stalled with {} cards to post, {} to do, {} questions open".format(*note["left"])
    if not evidence["ready"]:
        yield "finished", "the instance did not become ready again"
    for note in notes["surprise"]:
        yield "answers", f"{note['call']} answered {note['status']}: {note['body']}"
