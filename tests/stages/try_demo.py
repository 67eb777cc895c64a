"""Runs inside the sandbox: tries each control of the demo."""

import http.client
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.stages.browse import ADDRESS, FLAGS, wait_for_server

RESULT = "document.querySelector('.after img')?.src"


@contextmanager
def redrawing(page):
    before = page.evaluate(RESULT)
    yield
    page.wait_for_function(f"old => {RESULT}?.startsWith('data:') && {RESULT} != old", arg=before)


def status_of(method, **headers):
    server = http.client.HTTPConnection("127.0.0.1", 5000)
    server.request(method, "/", headers=headers)
    return server.getresponse().status


def visit(page):
    page.goto(ADDRESS)
    broken = {"name": "<b>x.png", "mimeType": "image/png", "buffer": b"no picture"}
    page.set_input_files(".photo input", broken)
    expect(page.get_by_role("status")).to_have_text("<b>x.png is not in a known picture format.")
    with redrawing(page):
        page.set_input_files(".photo input", "me.png")

    slider, reading = page.get_by_role("slider"), page.get_by_text("years")
    box = slider.bounding_box()
    with redrawing(page):
        slider.click(position={"x": box["width"] - 1, "y": box["height"] / 2})
    expect(reading).to_contain_text("untrained")
    for value in reversed(range(70, int(slider.get_attribute("aria-valuenow")))):
        page.keyboard.press("ArrowLeft")
        expect(reading).to_contain_text(f"{value} years")
    with redrawing(page):
        page.get_by_role("button", name="Another style").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as("result.png")
    with redrawing(page):
        page.set_input_files(".reference input", "reference.png")
    with redrawing(page):
        page.get_by_role("button", name="Drop the reference").click()


if __name__ == "__main__":
    wait_for_server()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        visit(page)
        browser.close()
    outside = [url for url in requested if url.startswith("http") and not url.startswith(ADDRESS)]
    assert outside == [], outside
    assert status_of("POST", **{"Content-Length": str(2**30)}) == 413
    assert (status_of("GET"), status_of("GET", Host="another.example")) == (200, 400)
