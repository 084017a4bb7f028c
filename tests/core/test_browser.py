"""A report in headless Chromium."""

import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from crimedb._cli import main

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
NAME = "</svg><script>console.error(1)</script> $=1+1$"
SCRIPT = f"""
-- @map(geom, 42, label := name, tooltip := fips, by := part, legend := 'Thefts')
SELECT fips::VARCHAR AS fips, if(name = 'Wake', '{NAME}', name) AS name,
       geom, unnest([1, 2]) AS part
FROM demo_data('nc_counties');

-- @chart('bars', label := kind, x := n)
SELECT 'Robbery' AS kind, 12345 AS n, ['A note.'] AS notes;
"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def test_a_report_has_tooltips_and_zoom_with_no_error_and_no_request(browser, tmp_path):
    path = tmp_path / "report.html"
    assert CliRunner().invoke(main, ["report", "-", "-o", str(path)], SCRIPT).exit_code == 0
    page, messages, requests = browser.new_page(), [], []
    page.set_default_timeout(15_000)
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", messages.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    wake, tooltip = page.locator("[data-tip$='37183']"), page.get_by_role("tooltip")
    wake.first.hover()
    assert tooltip.inner_text() == f"{NAME}\nThefts: 42\nFips: 37183"

    before, distance = wake.last.bounding_box(), page.locator("#map-distance text")
    kilometres = int(distance.text_content().split()[0])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -500)
    page.keyboard.up("Control")
    page.locator("figure.zoomed").wait_for()
    zoomed = wake.last.bounding_box()  # The other panel follows.
    assert zoomed["width"] > 1.5 * before["width"]
    assert int(distance.text_content().split()[0]) < kilometres

    box = wake.first.bounding_box()
    page.mouse.move(box["x"], box["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + 30, box["y"])
    page.mouse.up()
    assert wake.last.bounding_box()["x"] == pytest.approx(zoomed["x"] + 30, abs=1.5)
    page.get_by_label("Show all").first.click()
    assert wake.last.bounding_box()["width"] == pytest.approx(before["width"], abs=0.5)

    page.locator("[data-tip^=Robbery]").hover()
    assert tooltip.inner_text() == "Robbery\nN: 12,345"
    assert page.get_by_role("note").inner_text() == "A note."
    assert not page.locator("pre").first.is_visible()
    page.get_by_text("SQL", exact=True).first.click()
    assert page.locator("pre").first.is_visible()
    assert (messages, requests) == ([], [path.as_uri()])
