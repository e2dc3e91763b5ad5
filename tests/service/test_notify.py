import json
import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tdr import extras
from tdr.queue.pause import Pause
from tdr.service import notify
from tests.support.model_server import Say
from tests.support.rig import until

SECRET = "hunter2hunter2"


class Endpoint(ThreadingHTTPServer):
    """Takes Apprise's json:// posts. While `open` is clear, it answers none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.got, self.open = [], threading.Event()
        self.open.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"

    titles = property(lambda self: [post["title"].removeprefix("TDR (repo): ") for post in self.got])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.open.wait()
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    made = []

    def make():
        made.append(Endpoint())
        threading.Thread(target=made[-1].serve_forever, args=(0.01,), daemon=True).start()
        return made[-1]

    yield make
    for server in made:
        server.open.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def phone(rig, endpoint):
    phone = endpoint()
    rig.settings(notify=[phone.url])
    return phone


def tell(project, event, **fields):
    project.store.emit(event, **fields)
    notify.flush()


def fail(project, task_id="task-001", **fields):
    project.store.emit("task_failed", **{"task_id": task_id, "title": "Add it", "reason": "It broke."} | fields)


def test_a_tick_tells_of_a_blocked_task_and_then_of_the_drained_queue(rig, phone):
    rig.task(budget_usd=500)
    assert rig.cli("tick").status == 0
    assert phone.titles == ["task-001 needs you", "the queue has drained"]
    assert "$500.00" in phone.got[0]["message"] and "tdr show task-001" in phone.got[0]["message"]
    assert "1 blocked" in phone.got[1]["message"]
    rig.cli("tick")
    assert len(phone.got) == 2


def test_a_foreground_run_tells_of_its_failure(rig, phone):
    rig.task()
    rig.server.script("code", Say(status=401))
    assert rig.cli("run", "task-001").status == 1
    assert (phone.titles, phone.got[0]["type"]) == (["task-001 failed"], "failure")


def test_a_daemon_exits_though_one_endpoint_hangs_and_the_other_hears_it_all(rig, endpoint):
    hung, phone = endpoint(), endpoint()
    hung.open.clear()
    rig.settings(notify=[f"{hung.url}?rto=600", phone.url])
    rig.models({"roles": {"executor": {"command": ["true"]}}})
    rig.task(budget_usd=500)
    daemon = rig.spawn("daemon")
    until(lambda: len(phone.got) == 2 and hung.got)
    daemon.terminate()
    output = daemon.communicate(timeout=30)[0]
    assert daemon.returncode == 0 and output.count('not delivered to "notify" URL 1 (json://...)') == 1
    assert SECRET not in output + rig.home.events.read_text()


def test_changed_settings_are_followed(rig, phone, endpoint):
    project, other = rig.project(), endpoint()
    fail(project, "old")
    rig.settings(notify=other.url, workers=3)
    project.reload()
    fail(project, "new")
    notify.flush()
    assert (phone.titles, other.titles) == (["old failed"], ["new failed"])


def test_a_pause_is_told_once_over_many_heartbeats_and_again_when_it_is_another(rig, phone):
    Pause.begin(rig.home, "limited", 0, "")
    for beat in range(3):
        reason = f"Rate limited until 0{beat}:00 (req_{'abc'[beat]})."
        tell(rig.project(), "queue_paused", reason=reason, until=2e9 + beat, cause="limit")
        tell(rig.project(), "task_landed", task_id=beat)  # it was already under way
    assert len(phone.got) == 1 and phone.titles[0].startswith("the queue is paused until")
    tell(rig.project(), "queue_paused", reason="main conflicts with tdr/accepted.", until=None, cause="setup")
    Pause.end(rig.home)
    tell(rig.project(), "task_landed", task_id=4)
    tell(rig.project(), "queue_paused", reason="main conflicts with tdr/accepted.", until=None, cause="setup")
    assert phone.titles[1:] == ["the queue is paused"] * 2


def test_ticks_that_meet_one_fault_tell_it_once(rig, phone):
    rig.task()
    rig.settings(notify=phone.url, base="no-such-branch")
    for _ in range(3):
        rig.cli("tick")
    assert len(rig.events("queue_paused")) == 3
    assert phone.titles == ["the queue is paused"]
    rig.settings(notify=phone.url, repo="no-such-folder")
    rig.cli("tick")
    assert phone.titles == ["the queue is paused"] * 2


def test_a_backlog_behind_a_slow_endpoint_goes_as_one_message(rig, phone):
    project = rig.project()
    phone.open.clear()
    fail(project, 0)
    until(lambda: phone.got)
    for number in range(1, 21):
        fail(project, number)
    phone.open.set()
    notify.flush()
    assert phone.titles == ["0 failed", "TDR: 20 events"] and "20 failed" in phone.got[1]["message"]


def test_task_text_mentions_nobody_and_holds_no_key(rig, phone, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-key-of-some-length")
    fail(rig.project(), title="@everyone <!channel>", reason="\x1b[31mbad a-key-of-some-length")
    notify.flush()
    assert phone.got[0]["message"].splitlines()[:2] == ["@\u200beveryone <\u200b!channel>", "bad [redacted]"]


def test_bad_and_dead_urls_are_each_named_once_without_their_secret(rig, phone, caplog):
    caplog.set_level(logging.INFO)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        dead = f"json://127.0.0.1:{unheard.getsockname()[1]}/{SECRET}"
        rig.settings(notify=[SECRET, f"nosuch://{SECRET}", dead, phone.url])
        fail(project := rig.project())
        fail(project)
        notify.flush()
    said = sorted(event["reason"] for event in rig.events("notification_failed"))
    assert len(said) == 3 and "delivered" in said[0] and "URL 1 of" in said[1] and "URL 2 (nosuch://...)" in said[2]
    assert len(phone.got) == 2 and said[0] in caplog.text
    assert SECRET not in rig.home.events.read_text() + "".join(
        r.getMessage() for r in caplog.records if r.name == "tdr"
    )


def test_a_mistyped_setting_does_not_quote_the_url(rig):
    project = rig.project()
    rig.settings(notify=[{"url": f"json://127.0.0.1/{SECRET}"}])
    project.reload()
    assert '"notify" is wrong' in rig.events("settings_rejected")[0]["reason"]
    assert SECRET not in rig.home.events.read_text() + rig.cli("status").text


def test_a_missing_extra_gives_the_install_command_once(rig, phone, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "notify", ("not_installed",))
    rig.settings(notify=[phone.url, f"{phone.url}2"])
    fail(project := rig.project())
    fail(project)
    notify.flush()
    (event,) = rig.events("notification_failed")
    assert "pip install" in event["reason"] and "[notify]" in event["reason"]
