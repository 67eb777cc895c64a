"""Runs inside the sandbox: opens a run in MLflow's UI and checks its curves and its sheets."""

import shutil
import socket
import sys
import time

from playwright.sync_api import sync_playwright

ADDRESS = "http://127.0.0.1:5000"
RUNS = "#/experiments/1/runs?workflowType=machine_learning"
# The browser's own calls to its maker are not the product's, and are not to be attempted.
FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LOADED_SHEET = "[...document.images].some(i => i.src.startsWith('blob:') && i.naturalWidth > 0)"


def main(name, last_step, screenshots):
    deadline = time.monotonic() + 120
    while socket.socket().connect_ex(("127.0.0.1", 5000)):
        assert time.monotonic() < deadline, "the UI did not start"
        time.sleep(0.5)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page, requested = browser.new_page(viewport={"width": 1500, "height": 3200}), []
        page.on("request", lambda request: requested.append(request.url))
        page.set_default_timeout(30_000)
        page.goto(f"{ADDRESS}/{RUNS}")
        page.get_by_role("link", name=name, exact=True).click()
        page.get_by_role("tab", name="Model metrics").click()
        page.locator(".js-plotly-plot .scatterlayer .js-line").first.wait_for(state="attached")
        page.get_by_text("g_noise/cdc").first.wait_for()
        page.get_by_text("Add section").scroll_into_view_if_needed()  # charts load when in view
        with page.expect_response(lambda r: f"step%2B{last_step}%2B" in r.url and r.ok):
            page.get_by_role("spinbutton").fill(last_step)
            page.get_by_role("spinbutton").blur()
        page.wait_for_function(LOADED_SHEET)
        page.locator("img[src^='blob:']").first.scroll_into_view_if_needed()
        page.screenshot(path=f"{screenshots}/metrics.png")
        browser.close()
    outside = [url for url in requested if url.startswith("http") and not url.startswith(ADDRESS)]
    assert outside == [], outside


if __name__ == "__main__":
    main(*sys.argv[1:])
