"""Runs inside the sandbox: looks at a run, or at a sweep and the report, in MLflow's UI."""

import shutil
import socket
import sys
import time

from playwright.sync_api import sync_playwright

ADDRESS = "http://127.0.0.1:5000"
RUNS = "#/experiments/1/runs?workflowType=machine_learning"
# The browser's own calls to its maker are not the product's, and are not to be attempted.
FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
SHEETS = "[...document.images].filter(i => i.src.startsWith('blob:') && i.naturalWidth > 0).length"


def look_at_run(page, name, last_step):
    page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("tab", name="Model metrics").click()
    page.locator(".js-plotly-plot .scatterlayer .js-line").first.wait_for(state="attached")
    page.get_by_text("g/cdc").first.wait_for()
    page.get_by_text("Add section").scroll_into_view_if_needed()  # charts load when in view
    with page.expect_response(lambda r: f"step%2B{last_step}%2B" in r.url and r.ok):
        page.get_by_role("spinbutton").fill(last_step)
        page.get_by_role("spinbutton").blur()
    page.wait_for_function(f"{SHEETS} > 0")


def look_at_sweep(page, name, trials, variant):
    page.get_by_role("link", name=name, exact=True).click()
    page.goto(
        f"{ADDRESS}/" + page.get_by_role("link", name="Compare the trials").get_attribute("href")
    )
    page.get_by_text(f"Comparing {trials} Runs").wait_for()
    page.locator(".parcoords .axis-title").first.wait_for(state="attached")
    page.get_by_text("sheet.png", exact=True).dispatch_event("click")  # its list slides out of view
    page.wait_for_function(f"{SHEETS} >= {trials}")

    page.goto(f"{ADDRESS}/{RUNS.replace('/1/', '/2/')}")
    page.get_by_role("link", name="report", exact=True).first.click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("index.html", exact=True).first.click()
    report = page.frame_locator("iframe")
    report.get_by_role("cell", name=variant, exact=True).first.wait_for()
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
        page, requested = browser.new_page(viewport={"width": 1500, "height": 4200}), []
        page.on("request", lambda request: requested.append(request.url))
        page.set_default_timeout(600_000)  # beside another test, the charts can take minutes
        page.goto(f"{ADDRESS}/{RUNS}")
        {"run": look_at_run, "sweep": look_at_sweep}[what](page, *arguments)
        browser.close()
    outside = [url for url in requested if url.startswith("http") and not url.startswith(ADDRESS)]
    assert outside == [], outside


if __name__ == "__main__":
    main(*sys.argv[1:])
