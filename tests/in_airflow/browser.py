"""Airflow's web UI in Chromium, used as a person uses it."""

import os
import re
import shutil
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.in_airflow.support import PATIENCE

SCREENSHOTS = "OMGOV_SCREENSHOTS"
_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # whatever asks, nothing leaves this machine
)
_RIGHT_EDGES = """words => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), edges = [];
    while (texts.nextNode()) {
        const start = texts.currentNode.data.indexOf(words), range = document.createRange();
        if (start < 0) continue;
        range.setStart(texts.currentNode, start);
        range.setEnd(texts.currentNode, start + words.length);
        edges.push(range.getBoundingClientRect().right);
    }
    return edges;
}"""


@contextmanager
def browser(url):
    if not (chromium := shutil.which("chromium")):
        pytest.fail("chromium is not on PATH; install it with your system's package manager")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as running:
        context = running.new_context(base_url=url, viewport={"width": 1280, "height": 800}, locale="en-US")
        context.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        ui = Ui(context.new_page())
        context.on("request", lambda request: ui.requested.append(request.url))
        try:
            yield ui
        except Exception:
            ui.photograph("failure")
            raise


class Ui:
    def __init__(self, page):
        self.page = page
        self.dialog = page.get_by_role("dialog")
        self.requested = []

    def photograph(self, name, part=None):
        if folder := os.environ.get(SCREENSHOTS):
            path = Path(folder, f"airflow-{version('apache-airflow')}-{name}.png")
            (part or self.page).screenshot(path=path, animations="disabled")

    @contextmanager
    def tall_window(self):
        """So that a whole form is in view."""
        before = self.page.viewport_size
        self.page.set_viewport_size(before | {"height": 1900})
        yield
        self.page.set_viewport_size(before)

    def log_in(self, password):
        self.page.goto("/")
        self.page.locator("input[name=username]").fill("admin")
        self.page.locator("input[name=password]").fill(password)
        self.page.locator("button[type=submit]").click()
        expect(self.page.get_by_role("link", name="Dags", exact=True).first).to_be_visible()

    def field(self, title, within=None):
        """The input beside a title. Airflow does not tie the two together in every form."""
        label = (
            (within or self.dialog).locator("label").filter(has_text=re.compile(rf"^\s*{re.escape(title)}\s*\*?\s*$"))
        )
        return label.locator("xpath=ancestor::*[@role='group'][1]").locator("input, textarea").first

    def fill(self, values, within=None):
        for title, value in values.items():
            self.field(title, within).fill(value)

    def add_connection(self, conn_id, kind, standard, extra):
        """Returns the titles of the fields that hide what is typed."""
        self.page.goto("/connections")
        self.page.get_by_role("button", name="Add Connection").click()
        self.fill({"Connection ID": conn_id})
        self.dialog.get_by_role("combobox").click()  # it appears once Airflow has loaded every hook
        self.page.keyboard.type("omgov")
        self.page.get_by_role("option", name=kind).click()
        self.fill(standard)
        self.photograph(f"{conn_id}-standard", self.dialog)
        self.dialog.get_by_role("button", name="Extra Fields", exact=True).click()
        self.fill(extra)
        self.photograph(f"{conn_id}-extra", self.dialog)
        hidden = {title for title in standard | extra if self.field(title).get_attribute("type") == "password"}
        self.save()
        expect(self.page.get_by_role("row").filter(has_text=conn_id)).to_be_visible()
        return hidden

    def edit_connection(self, conn_id, extra):
        self.page.get_by_role("row").filter(has_text=conn_id).get_by_role("button", name="Edit Connection").click()
        self.dialog.get_by_role("button", name="Extra Fields", exact=True).click()
        self.fill(extra)
        self.photograph(f"{conn_id}-edited", self.dialog)
        self.save()

    def save(self):
        self.dialog.get_by_role("button", name="Save").click()
        expect(self.dialog).to_be_hidden()

    def trigger(self, dag_id, params, *, dry_run=False, sections=()):
        """Trigger a paused DAG, and return the run. `sections` gives the values under each further heading."""
        self.page.goto(f"/dags/{dag_id}")
        self.page.get_by_role("button", name="Trigger").first.click()
        self.fill(params)
        if dry_run:
            self.field("Dry run").locator("xpath=..").click()  # the input of a switch is hidden
            expect(self.field("Dry run")).to_be_checked()
        self.photograph(f"trigger-{dag_id}", self.dialog)
        for heading, values in dict(sections).items():
            button = self.dialog.get_by_role("button", name=heading, exact=True)
            button.click()
            self.fill(values, self.dialog.locator(f'[id="{button.get_attribute("aria-controls")}"]'))
            self.photograph(f"trigger-{dag_id}-{heading}", self.dialog)
        expect(self.dialog.get_by_role("checkbox", name=re.compile("Unpause"))).to_be_checked()
        with self.page.expect_response(lambda it: it.request.method == "POST" and "/dagRuns" in it.url) as posted:
            self.dialog.get_by_role("button", name="Trigger", exact=True).click()
        return posted.value.json()

    def open_log(self, run, task_id):
        self.page.goto(f"{run.replace('/dagRuns/', '/runs/')}/tasks/{task_id}")

    def shows(self, words):
        """Whether the log has these words somewhere that needs no scrolling to the right."""
        expect(self.page.get_by_text(words).first).to_be_attached()
        return any(0 < edge <= self.page.viewport_size["width"] for edge in self.page.evaluate(_RIGHT_EDGES, words))

    def extra_link(self, name):
        """On a task instance's page."""
        self.page.get_by_role("link", name="Details").click()
        return self.page.get_by_role("link", name=name, exact=True)
