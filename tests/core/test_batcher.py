import asyncio

from core.batcher import Batcher


def test_one_failing_item_does_not_fail_its_batch():
    async def invert(_, numbers):
        return [1 / number for number in numbers]

    async def together():
        batcher = Batcher(invert)
        return await asyncio.gather(*map(batcher.join, (1, 2, 0, 4, 5)), return_exceptions=True)

    one, half, failed, *rest = asyncio.run(together())
    assert (one, half, type(failed), rest) == (1, 0.5, ZeroDivisionError, [0.25, 0.2])
