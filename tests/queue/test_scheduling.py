"""The rules of scheduling, with no file and no clock."""

from hypothesis import given, seed
from hypothesis import strategies as st

from tdr.flow.job import Failed, NeedsPerson, Paused
from tdr.queue import scheduling, shared_faults
from tdr.queue.index import TaskRow
from tdr.queue.pause import LastFault
from tdr.queue.records import TaskRecord
from tdr.queue.snapshot import QueueSnapshot

KEYS = ["1", "2", "3", "9", "10"]
STATUSES = ["pending", "queued", "executing", "completed", "failed", "blocked", "cancelled", "deferred"]


def row(key, status="pending", needs=(), **fields):
    needs = tuple(needs)
    return TaskRow(f"task-{key:0>3}.json", id=key, key=key, status=status, needs=needs, depends_on=needs, **fields)


def queues(statuses=STATUSES, needed=(*KEYS, "unknown")):
    fields = {
        "status": st.sampled_from(statuses),
        "needs": st.lists(st.sampled_from(needed), max_size=2),
        "priority": st.integers(0, 3),
        "created": st.integers(0, 1),
    }
    return st.tuples(*(st.builds(row, st.just(key), **fields) for key in KEYS))


def test_priority_comes_before_age_and_age_before_the_number():
    rows = [row("10"), row("9"), row("1", created=5), row("3", priority=0, created=9), row("2", priority=3)]
    assert [one.key for one in scheduling.ready(rows, set())] == ["3", "9", "10", "1", "2"]


@seed(0)
@given(queues())
def test_an_open_task_is_ready_or_says_what_it_waits_for(rows):
    snapshot = QueueSnapshot(rows)
    landed = {one.key for one in rows if one.status == "completed"}
    for one in rows:
        is_open = one.status in ("pending", "queued", "executing")
        assert (one in snapshot.ready()) == (is_open and landed.issuperset(one.needs))
        assert bool(snapshot.why_waiting(one)) == (not landed.issuperset(one.needs))


@seed(0)
@given(queues(), st.randoms())
def test_the_order_of_the_files_does_not_matter(rows, random):
    assert QueueSnapshot(random.sample(rows, len(rows))).ready() == QueueSnapshot(rows).ready()


@seed(0)
@given(queues(statuses=["pending"], needed=KEYS))
def test_every_task_lands_in_the_end_unless_there_is_a_cycle(rows):
    cycles = scheduling.in_cycles({one.key: one.needs for one in rows})
    landed = set()
    for _ in rows:
        landed |= {one.key for one in scheduling.ready(rows, landed)}
    assert landed.isdisjoint(cycles)
    assert (landed == set(KEYS)) == (not cycles)


def test_a_task_that_only_waits_for_a_cycle_is_not_in_it():
    assert scheduling.in_cycles({"1": ["2"], "2": ["1", "4"], "3": ["1"], "4": [], "5": ["5"]}) == {"1", "2", "5"}


def test_a_file_is_relabelled_only_between_pending_and_queued():
    rows = [row("1", "queued"), row("2", "pending"), row("3", "pending"), row("9", "queued"), row("10", "executing")]
    assert [one.key for one in scheduling.mislabelled(rows, {"1", "2"})] == ["1", "3"]


def test_the_next_round_is_just_after_the_first_moment_to_come():
    assert 5 < scheduling.seconds_until_next([0, 100, 130, 105], now=100) < 5.1
    assert scheduling.seconds_until_next([0, float("inf")], now=100) is None


def test_the_second_task_to_meet_a_shared_fault_pauses_the_queue_but_not_for_ever():
    fault, last, record = NeedsPerson("No compiler.", shared=True), LastFault(), TaskRecord()
    assert shared_faults.pause_if_shared(fault, TaskRecord(), last) == fault
    for _ in range(shared_faults.MAX_QUEUE_PAUSES):
        assert shared_faults.pause_if_shared(fault, record, last) == Paused("No compiler.", 0)
    assert shared_faults.pause_if_shared(fault, record, last) == fault
    shared_faults.pause_if_shared(Failed("Its own."), TaskRecord(), last)
    assert shared_faults.pause_if_shared(fault, TaskRecord(), last) == fault
