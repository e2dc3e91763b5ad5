import asyncio
import threading

import pytest

from tdr.concurrency import finish_in_thread
from tdr.sandbox.scratch import async_scratch_folder


def test_a_cancelled_caller_waits_for_its_thread():
    may_end, order = threading.Event(), []

    def work():
        may_end.wait()
        order.append("work ended")

    async def cancel_twice():
        task = asyncio.create_task(finish_in_thread(work))
        task.add_done_callback(lambda _: order.append("caller unwound"))
        for _ in range(2):
            await asyncio.sleep(0.01)
            task.cancel()
        await asyncio.sleep(0.01)
        may_end.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_twice())
    assert order == ["work ended", "caller unwound"]


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
def test_a_scratch_folder_is_gone_when_an_error_leaves_its_block(error):
    async def fail():
        with pytest.raises(error):
            async with async_scratch_folder() as folder:
                (folder / "file").touch()
                raise error
        return folder

    assert not asyncio.run(fail()).exists()
