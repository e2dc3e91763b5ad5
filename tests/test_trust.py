"""What git brings into a home does nothing until the user allows it."""

import json
import os
import shutil

import pytest

import tdr
from tdr.errors import SettingsNotUsable
from tdr.home import Home
from tdr.queue import trust
from tdr.queue.trust import standing, tracked
from tdr.service.working_home import WorkingHome
from tdr.settings import Settings
from tdr.validation import SCHEMAS
from tests.support.repos import commit, git, make_repo, write
from tests.support.rig import cli, feature, files, until

MODELS, SETTINGS, TASK = ".tdr/config/models.json", ".tdr/config/tdr.json", ".tdr/tasks/task-001.json"
A_TASK = json.dumps({"title": "Add double(n)", "flow": "simplified", "kind": "feature"})


def models(name):
    return json.dumps({"roles": {"executor": f"ollama/{name}"}})


def publish(repo, contents):
    write(repo, contents)
    git(repo, "add", "--force", "--all")
    git(repo, "commit", "--quiet", "--message", "Share")


def waiting(repo, place=".tdr"):
    home = Home(repo / place)
    return sorted(trust.name_of(file, home) for file in standing.read_status(home).waiting)


@pytest.fixture
def origin(tmp_path):
    return make_repo(tmp_path / "origin")


@pytest.fixture
def clone(origin, tmp_path, monkeypatch):
    def make(contents=None):
        if contents:
            publish(origin, contents)
        git(tmp_path, "clone", "--quiet", str(origin), "clone")
        monkeypatch.chdir(tmp_path / "clone")
        return tmp_path / "clone"

    return make


def pull(repo, *how):
    git(repo, "pull", "--quiet", "--no-edit", *(how or ["--no-rebase"]))


@pytest.mark.parametrize("place", [".tdr/", ""])
def test_a_cloned_home_can_be_read_and_does_nothing_until_it_is_trusted(rig, clone, place):
    settings = {"notify": [f"json://{rig.server.url.split('/')[2]}/hook"], "repo": "." if not place else ".."}
    contents = {"config/models.json": rig.home.models_file.read_text(), "config/tdr.json": json.dumps(settings)}
    repo = clone({place + name: text for name, text in (contents | {"tasks/task-001.json": A_TASK}).items()})
    for words in ("tick", "tick --detach", "daemon", "doctor", "init", "service cron", "run 1", "add x", "plan x",
                  "build x", "merge", "retry 1", "approve 1", "eval suite.json", "worker"):  # fmt: skip
        ran = cli(*words.split())
        assert (ran.status, "tdr trust" in ran.err) == (2, True), words
    with pytest.raises(tdr.TdrError, match="tdr trust"):
        tdr.run(1)
    status = cli("status", "--json").json
    assert ([task["title"] for task in status["tasks"]], len(status["problems"])) == (["Add double(n)"], 1)
    shown = cli("trust", "--show")
    assert (shown.status, rig.server.url in shown.out, "Add double(n)" in shown.out) == (3, True, True)
    assert (cli("log").status, cli("tick").status, git(repo, "status", "--porcelain", "--ignored")) == (0, 2, "")
    assert cli("trust").status == cli("trust", "--show").status == cli("add", "x").status == 0
    assert cli("trust", "--revoke").status == 0
    assert (cli("tick").status, cli("cancel", "1").status, cli("unlock", "1").status) == (2, 0, 0)
    assert rig.server.requests == []


@pytest.mark.slow
def test_the_page_and_mcp_only_read_a_home_that_a_pull_has_changed(origin, clone):
    from tests.support.web import serving
    from tests.test_mcp import server, session

    repo = clone({MODELS: models("a"), TASK: '{"title": "Sound work", "status": "deferred"}'})
    cli("trust")
    with serving(WorkingHome(Home(repo / ".tdr"))) as web:
        publish(origin, {MODELS: models("b")})
        pull(repo)
        page = web.get("/").text
        assert ("tdr trust" in page, "Sound work" in page) == (True, True)
        refused = web.post("/decide", params={"id": "1"}, data={"action": "retry"})
        assert ("tdr trust" in refused.text, "deferred" in (repo / TASK).read_text()) == (True, True)
        calls = ("status", {}), ("evidence", {"task_id": 1}), ("add", {"text": "x"}), ("plan", {"text": "x"})
        assert [result.is_error for result in session(server(repo / ".tdr"), *calls)] == [False, False, True, True]
        cli("trust")
        assert "tdr trust" not in web.get("/").text


def test_trust_is_for_one_place_and_lapses_with_a_pull_of_settings_but_not_of_plain_tasks(origin, clone, tmp_path):
    repo = clone({MODELS: models("a"), SETTINGS: '{"workers": 1}'})
    cli("trust")
    assert waiting(shutil.copytree(repo, tmp_path / "copy", symlinks=True)) == ["config/models.json", "config/tdr.json"]
    pulls = [
        ({TASK: A_TASK, "README": "", ".tdr/logs/a/EVIDENCE.md": ""}, []),
        ({TASK: '{"title": "x", "reference_files": ["~/.netrc"]}'}, ["tasks/task-001.json"]),
        ({MODELS: models("b")}, ["config/models.json"]),
        ({".tdr/state/tasks/task-001/run.json": "{}"}, ["state/tasks/task-001/run.json"]),
        ({SETTINGS: '{"env_file": "keys"}', "keys": "A=1"}, [str(repo / "keys"), "config/tdr.json"]),
        ({"keys": "A=2"}, [str(repo / "keys")]),
        ({SETTINGS: None}, ["config/tdr.json"]),
    ]
    for contents, lapsed in pulls:
        publish(origin, contents)
        pull(repo)
        assert waiting(repo) == lapsed
        assert (cli("trust").status, waiting(repo)) == (0, [])


def test_the_users_own_edits_need_no_trust_at_any_stage(origin, clone):
    repo = clone({MODELS: models("a")})
    cli("trust")
    publish(origin, {"README": ""})
    for step, words in enumerate(("status", "add -u", "commit -qam Mine", "commit -qa --amend -m Mine")):
        write(repo, {MODELS: models(step)})
        git(repo, *words.split())
        assert waiting(repo) == [], words
    pull(repo, "--rebase")
    assert waiting(repo) == []


@pytest.mark.parametrize(
    "steps",
    [
        "pull -q --squash; commit -qm Mine",
        "fetch -q; checkout origin/main -- .tdr",
        "fetch -q; cherry-pick origin/main",
        "pull -q; EDIT; commit -qam Mine",
        "pull -q; EDIT; add -u",
        "pull -q; commit -q --amend -m Mine",
        "EDIT; commit -qam Mine; pull -q --rebase",
        "EDIT; commit -qam Mine; pull -q --no-rebase --no-edit",
        "EDIT; commit -qam Mine; pull -q --no-rebase --no-commit",
    ],
)
def test_a_pulled_change_is_not_the_users_own_for_being_mixed_with_their_work(origin, clone, steps):
    text = '{\n"workers": 1,\n\n\n\n"sandbox": "auto"\n}\n'
    repo = clone({SETTINGS: text})
    cli("trust")
    publish(origin, {SETTINGS: text.replace("auto", "none")})
    for step in steps.split("; "):
        if step == "EDIT":
            write(repo, {SETTINGS: (repo / SETTINGS).read_text().replace("1", "3")})
        else:
            git(repo, *step.split())
    assert waiting(repo) == ["config/tdr.json"]


def test_a_home_that_tdr_made_may_be_committed_but_takes_nothing_from_a_pull(origin, clone):
    repo = clone()
    cli("add", "Add a flag")
    shutil.rmtree(repo / ".tdr/.git")
    publish(repo, {MODELS: models("a")})
    assert cli("add", "Add another").status == 0
    publish(origin, {".tdr/tasks/task-009.json": A_TASK})
    pull(repo)
    assert waiting(repo) == ["tasks/task-009.json"]


def test_a_file_that_git_is_still_pulling_is_not_taken_for_an_edit(origin, clone):
    repo = clone()
    cli("add", "Add a flag")
    publish(origin, {MODELS: models("theirs")})
    git(repo, "fetch", "--quiet")
    (repo / ".git/index.lock").touch()
    for name, lapsed in (("mine", []), ("theirs", ["config/models.json"])):
        write(repo, {MODELS: models(name)})
        assert waiting(repo) == lapsed


@pytest.mark.parametrize("link", [".tdr", ".tdr/config", MODELS])
def test_a_link_hides_neither_itself_nor_a_change_to_what_it_leads_to(origin, clone, link):
    target = MODELS.replace(".tdr", "data")
    (origin / link).parent.mkdir(parents=True, exist_ok=True)
    (origin / link).symlink_to("../" * link.count("/") + link.replace(".tdr", "data"))
    repo = clone({target: models("a")})
    assert (len(waiting(repo)), cli("--home", ".tdr", "doctor").status) == (2, 2)
    cli("trust")
    publish(origin, {target: models("b")})
    pull(repo)
    assert len(waiting(repo)) == 1


def test_a_home_that_is_a_submodule_needs_trust(repo, origin):
    publish(origin, {"config/models.json": models("a")})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(origin), ".tdr")
    assert "config/models.json" in waiting(repo)


def test_a_committed_folder_is_not_taken_for_the_workspaces_repository(clone):
    bare = {"workspace/HEAD": "ref: refs/heads/main\n", "workspace/config": "[core]\n", "workspace/objects/.keep": ""}
    repo = clone(bare | {"config/models.json": "{}", "tasks/.gitkeep": ""})
    assert waiting(repo, ".") == ["workspace/HEAD", "workspace/config"]


def test_a_service_finds_the_users_trust(rig):
    for kind in ("systemd", "launchd", "cron"):
        assert os.environ["XDG_DATA_HOME"] in rig.cli("service", kind).out


def test_reading_leaves_committed_state_spare_copies_and_links_alone(origin, clone, tmp_path):
    private = tmp_path / "private"
    private.write_text("the user's own words")
    (origin / ".tdr/logs/task-001").mkdir(parents=True)
    for name in ("events.log", "task-001/EVIDENCE.md"):
        (origin / ".tdr/logs" / name).symlink_to(private)
    state = {"spare/config/models.json": models("a"), "mirror.git/config": "[broken", "spend.db": "damaged"}
    repo = clone({f".tdr/state/{name}": text for name, text in state.items()} | {TASK: A_TASK})
    for words in ("status", "show 1", "log"):
        ran = cli(*words.split())
        assert (ran.status, "own words" in ran.text, "mirror.git " in ran.text) == (0, False, False)
    assert git(repo, "status", "--porcelain", "--ignored") == ""
    assert (cli("cancel", "1").status, private.read_text()) == (0, "the user's own words")
    assert "[broken" in cli("trust").out
    assert (cli("status").status, (repo / MODELS).exists()) == (0, False)


def test_a_home_like_tdrs_own_checkout_needs_no_trust(clone):
    checkout = SCHEMAS.parent.parent
    names = ("config/models.json", "config/tdr.json", "tasks/task-example.json", "logs/.gitkeep")
    repo = clone({name: (checkout / name).read_text() for name in names})
    assert cli("add", "Add a flag").status == 0
    assert (repo / "tasks/task-001.json").exists()


def test_a_daemon_keeps_its_settings_and_starts_nothing_while_they_have_an_unknown_key(rig):
    rig.settings(day_usd=3)
    project = rig.project()
    for text in ('{"budget": {"daily": 1}}', "{"):
        rig.home.settings_file.write_text(text)
        with pytest.raises(SettingsNotUsable):
            project.reload()
        assert (project.settings.day_usd, rig.cli("status").status, rig.cli("tick").status) == (3, 0, 2)
    rig.settings(day_usd=1)
    project.reload()
    assert project.settings.day_usd == 1


@pytest.mark.slow
def test_a_daemon_pauses_at_a_pull_and_goes_on_once_it_is_trusted(rig, origin, clone):
    repo = clone({MODELS: rig.home.models_file.read_text()})
    rig.repo, rig.home = repo, Home(repo / ".tdr")
    rig.server.script("code", files(feature("double")))
    cli("trust")
    rig.spawn("daemon")
    until(lambda: rig.events("heartbeat_completed"))
    publish(origin, {SETTINGS: '{"sandbox": "none"}', TASK: A_TASK})
    pull(repo)
    until(lambda: rig.events("queue_paused"))
    assert ("tdr trust" in rig.events("queue_paused")[0]["reason"], rig.server.requests) == (True, [])
    cli("trust")
    until(lambda: rig.status() == "completed")


@pytest.mark.slow
def test_a_running_task_stops_when_a_pull_writes_to_its_state(rig, origin, clone, tmp_path):
    repo = clone({MODELS: rig.home.models_file.read_text(), TASK: A_TASK})
    rig.repo, rig.home = repo, Home(repo / ".tdr")
    trace = tmp_path / "filter-ran"
    config = f'[core]\nbare = true\n[filter "x"]\nclean = touch {trace} && cat\nsmudge = touch {trace} && cat\n'
    pulled = {".tdr/state/mirror.git/config": config, ".tdr/state/mirror.git/info/attributes": "* filter=x\n"}

    def pull_meanwhile(request):
        publish(origin, pulled)
        pull(repo)
        return files(feature("double"))

    rig.server.script("code", pull_meanwhile, files(feature("double")))
    cli("trust")
    ran = cli("tick")
    assert (rig.status(), rig.landed(), trace.exists(), "tdr trust" in ran.text) == ("pending", [], False, True)
    assert rig.read().get("current_iteration", 0) == 0
    assert cli("trust").status == cli("tick").status == 0
    assert rig.landed() == ["task-001"]


def test_a_linked_worktree_of_a_tracked_home_is_trusted_by_itself(origin, clone, tmp_path, monkeypatch):
    repo = clone({MODELS: models("a")})
    cli("trust")
    git(repo, "worktree", "add", "--quiet", str(tmp_path / "linked"))
    monkeypatch.chdir(tmp_path / "linked")
    assert (waiting(tmp_path / "linked"), cli("trust").status) == (["config/models.json"], 0)
    assert (waiting(tmp_path / "linked"), tracked.is_being_written(tmp_path / "linked")) == ([], False)
    (repo / ".git/worktrees/linked/index.lock").touch()
    assert (tracked.is_being_written(tmp_path / "linked"), tracked.is_being_written(repo)) == (True, False)


def test_a_repositorys_setting_is_allowed_by_its_value(repo, monkeypatch):
    def carried():
        return WorkingHome(Home(repo / ".tdr")).settings.with_repository(Settings.load(repo / "tdr.json")).carry

    monkeypatch.chdir(repo)
    commit(repo, {"tdr.json": '{"carry": ["data/*"]}'})
    assert (carried(), '"data/*"' in cli("trust").out, carried()) == ((), True, ("data/*",))
    commit(repo, {"tdr.json": '{"carry": ["data/*"], "smoke": "true"}'})
    assert carried() == ("data/*",)
    commit(repo, {"tdr.json": '{"carry": ["data/*", ".env"]}'})
    assert carried() == ()
