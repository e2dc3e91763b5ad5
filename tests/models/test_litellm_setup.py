import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tdr.models import litellm_setup


def test_two_threads_that_need_litellm_at_once_set_it_up_once(monkeypatch):
    both_inside = threading.Barrier(2)
    setups = []

    @functools.cache
    def set_up():
        setups.append(threading.get_ident())
        with suppress(threading.BrokenBarrierError):
            both_inside.wait(0.2)

    monkeypatch.setattr(litellm_setup, "_set_up", set_up)
    with ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(litellm_setup.library) for _ in range(2)]

    assert [call.result() for call in calls] == [None, None]
    assert len(setups) == 1
