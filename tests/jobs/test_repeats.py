"""An agent's repeated call, beside a job that has locked its card's board."""

from functools import partial

from agents.tokens import identify
from boards.lifecycle.completions import BoardBusy
from dispatch_queue.agent_calls import batch
from dispatch_queue.scheduler import passes
from tests.jobs.pausing import paused
from tests.jobs.test_locked_boards import JOBS, ann  # noqa: F401


def test_a_repeated_call_whose_claim_ran_out_on_a_locked_board_does_not_hold_up_its_batch(owner, ann, clock):  # noqa: F811
    repeat = partial(ann.ask, "POST", "me/next", {"lease_seconds": 5}, {"Idempotency-Key": "once"})
    lost = repeat().json()
    clock.skip(10)
    passes.dispatch(owner.id, sweep=True)
    agent = identify(f"Bearer {ann.token}")
    with paused(owner, JOBS["edit"]):
        owner.card("Beside")
        waiting, served = batch.serve(
            owner.id, [batch.Call(agent, "claim", key="key:once"), batch.Call(agent, "claim")]
        )
        assert isinstance(waiting.refusal, BoardBusy) and served.claim["card"]["title"] == "Beside"
    assert owner.fresh(lost["card"])["attempts"] == 1
    assert repeat().json()["code"] == "run_ended"
    assert owner.fresh(lost["card"])["attempts"] == 0
