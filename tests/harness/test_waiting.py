import asyncio
import gc

from harness.waiting import unless


def test_work_that_is_given_up_leaves_no_complaint():
    complaints = []

    async def stop_at_once():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
        (stop := asyncio.Event()).set()
        assert await unless(asyncio.gather(asyncio.sleep(60)), stop) is None

    asyncio.run(stop_at_once())
    gc.collect()
    assert complaints == []
