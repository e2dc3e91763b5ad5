"""`tdr daemon`: working the queue until it is stopped."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

import tdr.flow.loop
import tdr.queue.worker  # noqa: F401  both are loaded now, so that the first task starts at once
from tdr.concurrency import finish_in_thread
from tdr.errors import EnvironmentFault
from tdr.home import Home
from tdr.queue.daemon import serve_queue
from tdr.queue.scheduler import Scheduler
from tdr.service import housekeeping
from tdr.service.running import OnStop
from tdr.service.working_home import WorkingHome


async def work_forever(opened: WorkingHome, workers: int | None, on_stop: OnStop) -> None:
    await finish_in_thread(opened.create)
    with _only_daemon(opened.home):
        scheduler = Scheduler(opened.store, opened, workers)
        on_stop(scheduler.stop)
        await finish_in_thread(opened.store.snapshot)  # the first reading of many task files is the slow one
        await opened.warm_up()
        workers = workers or opened.settings.workers
        await finish_in_thread(opened.store.emit, "daemon_started", workers=workers, home=str(opened.home.root))
        await serve_queue(scheduler, lambda: housekeeping.tidy(opened))
        await finish_in_thread(opened.store.emit, "daemon_stopped")


@contextmanager
def _only_daemon(home: Home) -> Iterator[None]:
    try:
        lock = FileLock(home.state / "daemon.lock").acquire(blocking=False)
    except Timeout:
        raise EnvironmentFault(f"A daemon is already working on {home.root}. See: tdr log --follow") from None
    with lock:
        yield
