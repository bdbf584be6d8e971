"""The faults, by name. Each takes the run's shared state, and how long it lasts if it is one that lasts."""

import itertools
import signal
import time
from functools import partial

from tests.trust import breaking
from tests.trust.faults import actors, plan

_LEASE = plan.CONFIG["lease_seconds"]


def _kill(name, shared, seconds):
    breaking.kill(shared.instance, name)


def _for_a_while(state, name, shared, seconds):
    with state(shared.instance, name):
        time.sleep(seconds)


def _drop_replies(shared, seconds):
    shared.losing = 0.4
    time.sleep(seconds)
    shared.losing = 0


def _kill_up(shared, seconds):
    # A restart would hide a part that had not recovered from an earlier fault by itself.
    shared.instance.wait_until_ready()
    shared.instance.stop(signal.SIGKILL)
    shared.instance.start()


def _for_long(strike, shared, seconds):
    # Longer than a lease, and the two seconds that the tick may take to end one.
    strike(shared, _LEASE + 2 + seconds)


def _keep_up_down(shared, seconds):
    shared.instance.wait_until_ready()
    shared.instance.stop()
    time.sleep(seconds)
    shared.instance.start()


def _afflict(state, name, shared, seconds):
    getattr(shared, state).add(name)
    time.sleep(seconds)
    getattr(shared, state).remove(name)


def _edit_next_door(shared, seconds):
    shared.instance.wait_until_ready()
    actors.Neighbour(shared.instance, shared.bulk).hold_everything()


STRIKES = {
    **{f"kill {name}": partial(_kill, name) for name in ("web-1", "web-2", "worker", "redis", "postgres")},
    "flush redis": lambda shared, seconds: breaking.flush_redis(shared.instance),
    "freeze redis": partial(_for_a_while, breaking.frozen, "redis"),
    "drop replies": _drop_replies,
    "keep redis down": partial(_for_a_while, breaking.down, "redis"),
    "keep postgres down": partial(_for_a_while, breaking.down, "postgres"),
    "freeze postgres": partial(_for_a_while, breaking.frozen, "postgres"),
    "kill up": _kill_up,
    "freeze postgres past the lease": partial(_for_long, partial(_for_a_while, breaking.frozen, "postgres")),
    "keep up down past the lease": partial(_for_long, _keep_up_down),
    "freeze an agent past the lease": partial(_for_long, partial(_afflict, "frozen", plan.SLEEPER)),
    "break an agent": partial(_for_long, partial(_afflict, "broken", plan.BREAKABLE)),
    "a neighbour's bulk edit": _edit_next_door,
}


def schedule(count, dice, kinds=tuple(STRIKES)):
    """Every kind comes once before any comes twice."""
    rounds = (dice.sample(kinds, len(kinds)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(rounds), count))
