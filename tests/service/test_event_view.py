"""Any record of the log, however old or odd, can be shown."""

import pytest

from tdr.cli import progress
from tdr.service.event_view import EventView


@pytest.mark.parametrize(
    ("record", "lines"),
    [
        ({"event": "task_landed", "task_id": 0, "commit": 7, "title": "A"}, ["0: landed on tdr/accepted as 7: A"]),
        ({"event": "task_landed", "commit": None, "title": ["A", 1]}, ["landed on tdr/accepted as : A, 1"]),
        ({"event": "probe_completed", "findings": 0, "tests": 2}, ["the hostile pass found 0 faults with 2 tests"]),
        ({"event": "audit_completed", "verdict": "pass", "feedback": None}, ["the Auditor says pass"]),
        ({"event": {"odd": True}}, []),
        ({}, []),
    ],
)
def test_missing_and_oddly_typed_fields_are_shown_as_text(record, lines, capsys):
    progress.tell(EventView.of(record))
    assert capsys.readouterr().out.splitlines() == lines


@pytest.mark.parametrize(
    ("record", "status"),
    [
        ({"event": "status_changed", "to": "executing"}, "executing"),
        ({"event": "status_changed", "to": "blocked"}, ""),
        ({"event": "status_changed"}, ""),
        ({"event": "model_fallback", "to": "executing"}, ""),
    ],
)
def test_only_a_change_to_a_running_status_gives_one(record, status):
    assert EventView.of(record).running_status == status
