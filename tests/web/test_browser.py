"""The page in a real Chromium."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tdr import events
from tdr.atomic import write_atomic
from tdr.queue.pause import Pause
from tdr.queue.records import TaskRecord
from tests.support import money
from tests.support.waiting import Patience
from tests.support.web import HOSTILE, SPEC, ask, stage

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
LONGEST = 300_000  # milliseconds, for a click or a load, which cannot be tried again


class expect:
    """Playwright's assertions, tried for as long as the machine is at work."""

    def __init__(self, target):
        self.assertions = playwright.expect(target)

    def __getattr__(self, name):
        def check(*wanted):
            patience = Patience(30)
            while True:
                try:
                    return getattr(self.assertions, name)(*wanted, timeout=2000)
                except AssertionError:
                    if not patience.lasts():
                        raise

        return check


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"], timeout=LONGEST)


@pytest.fixture
def page(browser, web):
    """No script may fail, break the content policy or ask anything of another address."""
    page, faults = browser.new_page(base_url=str(web.base_url)), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(f"{web.base_url}") or faults.append(request.url))
    page.set_default_timeout(LONGEST)
    page.clock.install()
    yield page
    page.close()
    assert not faults


def poll(page):
    page.clock.run_for(2000)


def test_the_buttons_work_by_pointer_and_by_keyboard(rig, web, page):
    ask(rig, "task-001", task_id="修 a/b")
    ask(rig, "task-002")
    rig.task("task-003", status="failed")
    page.goto(web.url)
    page.get_by_label("attempt of task-002").fill("Cover zero too.")
    page.get_by_role("button", name="Approve").first.click()
    expect(page.locator("#done")).to_contain_text("Approved. 修 a/b")
    expect(page.get_by_label("attempt of task-002")).to_have_value("Cover zero too.")
    page.get_by_label("attempt of task-002").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#done")).to_contain_text("Rejected")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    made = [TaskRecord.load(rig.home, f"task-00{number}").decisions for number in (1, 2, 3)]
    expected = [("approve", ""), ("reject", "Cover zero too."), ("retry", "")]
    assert [(only.action, only.note) for [only] in made] == expected
    page.get_by_role("link", name="Queue", exact=True).click()
    page.wait_for_load_state()
    page.keyboard.type("/修\n")
    expect(page.locator("#tasks tbody tr")).to_have_count(1)


def test_it_is_live_and_keeps_the_note_the_caret_and_the_text_being_read(rig, web, page):
    ask(rig, "task-001")
    ask(rig, "task-002")
    page.goto(web.url)
    page.get_by_label("attempt of task-002").press_sequentially("half note")
    page.keyboard.press("Home")
    rig.task("task-001", status="completed")
    rig.task("task-003", title="A newcomer", depends_on=[2])
    poll(page)
    expect(page.locator(".node")).to_have_count(2)
    expect(page.locator("article")).to_have_count(1)
    page.keyboard.type("a ")
    expect(page.locator("textarea")).to_have_value("a half note")

    write_atomic(rig.home.logs / "task-002/SPEC.md", SPEC + "\nAlso drop the table.\n")
    events.append(rig.home.events, "heartbeat_started")
    poll(page)
    expect(page.get_by_text("This has changed since it was shown")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#refusal")).to_be_visible()
    expect(page.locator("textarea")).to_have_value("a half note")
    assert rig.status("task-002") == "blocked"

    page.goto(web.url)
    page.context.set_offline(True)
    poll(page)
    expect(page.locator("#offline")).to_be_visible()


@pytest.fixture
def neighbour():
    """Another server of the user's. `heard` has the line and the headers of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(f"{self.requestline}\n{self.headers}")
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>A neighbour")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_another_port_learns_nothing_and_reloads_tabs_and_bare_addresses_work(rig, web, browser, neighbour):
    ask(rig)
    with browser.new_context(base_url=str(web.base_url)) as context:
        context.set_default_timeout(LONGEST)
        page, tab = context.new_page(), context.new_page()
        assert tab.goto("/queue").status == 403
        page.goto(web.url)
        assert page.reload().ok and tab.goto(page.locator("article h3 a").get_attribute("href")).ok
        page.evaluate("url => { location.href = url }", neighbour.url)
        expect(page.get_by_text("A neighbour")).to_be_visible()
        assert page.evaluate("[document.referrer, document.cookie, localStorage.length]") == ["", "", 0]
        heard = "".join(neighbour.heard).lower()
        assert heard.startswith("get /") and web.token not in heard and "cookie" not in heard
        tab.goto("/task?id=1")
        tab.get_by_role("button", name="Approve").click()
        expect(tab.locator("#done")).to_be_visible()
    assert rig.status() == "pending"


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_second_click_or_a_held_key_does_not_reach_the_next_task(rig, web, page):
    for number in (1, 2, 3):
        ask(rig, f"task-00{number}")
    page.goto(web.url)
    approve = page.get_by_role("button", name="Approve").first
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    approve.click()
    expect(page.locator("#done")).to_contain_text("task-001")
    page.wait_for_load_state()
    page.mouse.click(*centre(approve))
    page.clock.resume()
    approve.hover()  # it waits until the button takes clicks
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("Tab")
    page.get_by_label("attempt of task-002").focus()
    page.keyboard.down("Enter")
    approve.focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.get_by_role("button", name="Reject").last.click()
    expect(page.locator("#done")).to_contain_text("task-003")
    assert TaskRecord.load(rig.home, "task-002").decisions == []


def test_without_javascript_the_buttons_wait_after_a_decision(rig, web, browser):
    ask(rig, "task-001")
    ask(rig, "task-002")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_default_timeout(LONGEST)
        page.goto(web.url)
        page.get_by_role("button", name="Approve").first.click()
        expect(page.locator("#done")).to_contain_text("task-001")
        page.wait_for_load_state()
        at_the_start = """button => {
            button.style.animationIterationCount = "infinite";
            return getComputedStyle(button).pointerEvents;
        }"""
        assert page.get_by_role("button", name="Approve").evaluate(at_the_start) == "none"


def test_a_refresh_puts_no_other_button_under_the_pointer(rig, web, page):
    for number in (1, 2, 3):
        ask(rig, f"task-00{number}")
    page.set_viewport_size({"width": 1200, "height": 2000})
    page.goto(web.url)
    approve = page.get_by_role("button", name="Approve")
    places = [centre(button) for button in approve.all()]
    rig.cli("approve", "1")
    ask(rig, "task-002", updated_at="2999-01-01T00:00:00Z")  # which sorts it last
    poll(page)
    expect(approve).to_have_count(2)
    assert [centre(button) for button in approve.all()] == places[1:]
    expect(page.locator("article .meta").first).to_contain_text("task-002")

    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    Pause.begin(rig.home, "Every model is limited.", 0, "")
    patience = Patience(30)
    while not page.locator("#paused").count() and patience.lasts():
        page.clock.run_for(100)
    expect(approve.first).to_have_css("pointer-events", "none")


def test_every_page_fits_a_phone_in_light_and_dark_whatever_the_text(rig, web, page):
    text = f"{HOSTILE} {'long' * 60}"
    ask(rig, text=f"{text}\n\n```\n{text}\n```", title=text, description=text)
    rig.task("task-002", task_id="id" * 40, title=text, depends_on=[1])
    stage(rig, {f"{'long' * 30}.py": f"x = {text!r}\n"})
    write_atomic(rig.home.logs / "task-001/01-code.md", text)
    with ThreadPoolExecutor() as pool:  # this thread already has an event loop
        for usd in (None, 1234.5):
            pool.submit(money.spend, rig.home, usd, role="executor", model=text).result()
    page.set_viewport_size({"width": 360, "height": 700})
    for route in ("/?", "/queue?", "/spend?", "/task?id=1&", "/transcript?id=1&name=01-code.md&"):
        assert page.goto(f"{route}token={web.token}").ok and page.title().endswith("· TDR")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, route
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 247, 244)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 21)")
