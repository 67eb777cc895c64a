"""Runs inside the sandbox: uses MLflow's UI by real clicks, in a laptop's window."""

import re
import shutil
import socket
import sys
import time

from playwright.sync_api import expect, sync_playwright

ADDRESS = "http://127.0.0.1:5000"
RUNS = "#/experiments/1/runs?workflowType=machine_learning"
# The browser's own calls to its maker are not the product's, and are not to be attempted.
FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE = 600_000  # milliseconds; beside another test, a page can take minutes
# A picture that has loaded, is at least so wide, and has its middle on the screen and uncovered.
SEEN = """width => [...document.images].some(image => {
    const box = image.getBoundingClientRect();
    const there = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return image.naturalWidth > 0 && box.width >= width && image.parentElement.contains(there);
})"""


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def follow(page, name):
    """A description's links open new tabs."""
    with page.context.expect_page() as opened:
        link(page, name).click()
    return opened.value


def in_view(locator):
    expect(locator.first).to_be_in_viewport(timeout=PATIENCE)


def sees_picture(page, width):
    page.wait_for_function(SEEN, arg=width, polling=500)
    page.close()


def has_model(page, run):
    page.goto(f"{ADDRESS}/{RUNS}")
    link(page, "Models").click()
    in_view(link(page, "model"))
    in_view(link(page, run))


def look_at_run(page, name):
    in_view(page.locator('.ag-cell[col-id*="test/accuracy"]', has_text=re.compile(r"\d")))
    link(page, name).click()
    sees_picture(follow(page, "Latest samples"), 600)
    sees_picture(follow(page, "Test sheet"), 600)
    sees_picture(follow(page, "Their sheets and charts"), 200)
    page.get_by_role("tab", name="Model metrics").click()
    page.locator(".js-plotly-plot .scatterlayer .js-line").first.wait_for(state="attached")
    has_model(page, name)


def look_at_sweep(page, name, score, best, *trials):
    """Each of `trials` is a name, a tab, and the start of its outcome."""
    link(page, name).click()
    table = follow(page, "Compare the trials")
    in_view(table.get_by_text(f"{len(trials)} matching runs"))
    in_view(table.locator(f'.ag-cell[col-id*="{score}"]', has_text=re.compile(r"\d")))
    for trial, outcome in (trial.split("\t") for trial in trials):
        in_view(link(table, trial))
        row = table.locator(".ag-row", has=table.get_by_role("link", name=trial, exact=True))
        number = row.get_attribute("row-index")
        expect(table.locator(f'[row-index="{number}"] [col-id*="outcome"]')).to_contain_text(
            outcome
        )
    table.close()
    sees_picture(follow(page, "Comparison sheet"), 600)
    results = follow(page, "Table of results")
    in_view(results.frame_locator("iframe").locator(".answer"))
    results.close()
    has_model(page, best)

    page.goto(f"{ADDRESS}/{RUNS.replace('/1/', '/2/')}")
    link(page, "report").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("index.html", exact=True).first.click()
    report = page.frame_locator("iframe")
    in_view(report.locator(".answer"))
    assert report.locator("img").first.evaluate("image => image.naturalWidth") > 0


def wait_for_server():
    deadline = time.monotonic() + 120
    while socket.socket().connect_ex(("127.0.0.1", 5000)):
        assert time.monotonic() < deadline, "the UI did not start"
        time.sleep(0.5)


def main(what, *arguments):
    wait_for_server()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        context, requested = browser.new_context(viewport={"width": 1440, "height": 900}), []
        context.on("request", lambda request: requested.append(request.url))
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.goto(f"{ADDRESS}/{RUNS}" + "&viewStateShareKey=main-scores" * (what == "run"))
        page.locator('[data-component-id="mlflow.assistant.chat_panel.close"]').click()
        {"run": look_at_run, "sweep": look_at_sweep}[what](page, *arguments)
        browser.close()
    outside = [url for url in requested if url.startswith("http") and not url.startswith(ADDRESS)]
    assert outside == [], outside


if __name__ == "__main__":
    main(*sys.argv[1:])
