"""Runs inside the sandbox: tries the demo's controls with real clicks, on a laptop's screen."""

import base64
import http.client
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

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


def choose_file(page, label, file):
    with page.expect_file_chooser() as chooser:
        box = page.locator(".q-uploader", has_text=label).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 3, box["y"] + box["height"] / 2)
    chooser.value.set_files(file)


def download(page, name):
    """Also saves the preview, and moves the dial while the download is being made."""
    time.sleep(1)  # for the last redraw
    Path(f"{name}-preview.jpg").write_bytes(base64.b64decode(page.evaluate(RESULT).split(",")[1]))
    with page.expect_download() as saving:
        page.get_by_role("button", name="Download").click()
        page.get_by_role("slider").click(position={"x": 5, "y": 10})
    assert saving.value.suggested_filename == "us-70-years.png"
    saving.value.save_as(f"{name}.png")


def dial_to_70(page):
    slider, reading = page.get_by_role("slider"), page.get_by_text("years").last
    box = slider.bounding_box()
    with redrawing(page):
        slider.click(position={"x": box["width"] - 1, "y": box["height"] / 2})
    expect(reading).to_contain_text("untrained")
    for value in reversed(range(70, int(slider.get_attribute("aria-valuenow")))):
        page.keyboard.press("ArrowLeft")
        expect(reading).to_contain_text(f"{value} years")


def freeze(page, seconds):
    """As a browser does to a tab in the background: its scripts answer nothing."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Debugger.enable")
    devtools.send("Debugger.pause")
    time.sleep(seconds)
    devtools.send("Debugger.disable")


def visit(page):
    page.goto(ADDRESS)
    expect(page.get_by_text("lscgan on heads")).to_be_visible()
    note, reference_note = (page.locator(f".{kind}-note") for kind in ("photo", "reference"))
    choose_file(
        page, "Drop a photo", {"name": "<b>x.png", "mimeType": "image/png", "buffer": b"no"}
    )
    expect(note).to_have_text("<b>x.png is not in a known picture format.")
    with redrawing(page):
        choose_file(page, "Drop a photo", "tall.png")
    expect(note).to_contain_text("tall.png shows no face")
    expect(page.get_by_role("button", name="Download")).to_be_in_viewport(ratio=1)
    choose_file(page, "Add a reference", "tall.png")
    expect(reference_note).to_contain_text("shows no face")
    expect(page.get_by_text("The reference decides the style.")).to_be_visible()
    page.get_by_role("button", name="Drop the reference").click()
    expect(reference_note).to_have_text("")
    expect(note).to_contain_text("shows no face")

    with redrawing(page):
        choose_file(page, "Drop a photo", "us.png")
    freeze(page, 15)
    with redrawing(page):
        page.get_by_role("button", name="Another style").click()
    dial_to_70(page)
    download(page, "both")
    picture = page.locator(".before").bounding_box()
    page.mouse.click(picture["x"] + 0.72 * picture["width"], picture["y"] + picture["height"] / 2)
    expect(page.get_by_text("Click it again for all.")).to_be_visible()
    dial_to_70(page)
    page.screenshot(path="page.png")
    download(page, "second")


if __name__ == "__main__":
    wait_for_server()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page, requested = browser.new_page(viewport={"width": 1280, "height": 800}), []
        expect.set_options(timeout=30_000)
        page.on("request", lambda request: requested.append(request.url))
        visit(page)
        browser.close()
    outside = [url for url in requested if url.startswith("http") and not url.startswith(ADDRESS)]
    assert outside == [], outside
    assert status_of("POST", **{"Content-Length": str(2**30)}) == 413
    assert (status_of("GET"), status_of("GET", Host="another.example")) == (200, 400)
