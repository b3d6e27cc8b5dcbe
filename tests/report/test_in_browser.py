import os
import shutil

import pytest

from squall.report.html import run_page
from tests.report.apps import HOSTILE
from tests.report.results import PAGES

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def troubles():
    return []


@pytest.fixture
def visit(browser, tmp_path, troubles):
    """Opens a page from disk, offline. A message, an error or a request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(20_000)
    file = tmp_path / "report.html"

    def visit(html):
        file.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == file.as_uri() or troubles.append(sent.url))
        page.goto(file.as_uri())
        return page

    yield visit
    context.close()
    assert troubles == []


def readings(page):
    return set(page.locator(".plot output").all_inner_texts())


@pytest.mark.parametrize("render", PAGES)
def test_every_page_draws_without_an_error_and_fits_a_phone(visit, render):
    page = visit(render(HOSTILE))
    assert page.locator(".canvas > svg").count() == page.locator(".plot").count()
    assert "NaN" not in "".join(each.inner_html() for each in page.locator(".canvas").all())
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_the_policy_stops_a_script_that_got_in(visit, result, troubles):
    page = visit(run_page(result).replace("<main>", "<main><script>document.title = 'in'</script>"))
    assert page.title() != "in"
    assert "Content Security Policy" in troubles.pop()


def test_events_are_found_and_opened_by_keyboard(visit, result):
    page = visit(run_page(result))
    shown = page.locator(".event:visible")
    assert shown.count() == 8
    page.keyboard.press("/")
    page.keyboard.type("valueerror NUMBER21x")
    assert shown.locator("> summary code").all_inner_texts() == ["evt-0000021"]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert "handling job number21x </pre></script><img src=x" in shown.inner_text()
    assert shown.locator("summary.step .bar").count() == 2
    page.fill("#search", "")
    page.press("#all-events", "Enter")
    assert shown.count() == 12


def test_the_charts_share_a_cursor_and_a_zoom(visit, result):
    page = visit(run_page(result))
    canvas, plots = page.locator(".canvas").first, page.locator(".plot").count()
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        canvas.press(key)
    assert readings(page) == {"3 s"}
    assert page.locator(".plot li").first.inner_text() == "sent 4"
    canvas.press("+")
    assert page.locator(".zoomed").count() == plots
    canvas.press("Escape")
    assert page.locator(".zoomed").count() == 0

    area = page.locator(".canvas .area").first
    area.hover(force=True)  # what is drawn lies over it
    box = area.bounding_box()
    assert readings(page) != {"peak"}
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.8, box["y"] + 20, steps=3)
    page.mouse.up()
    assert page.locator(".zoomed").count() == plots
    canvas.press("Home")
    (start,) = readings(page)
    assert float(start.removesuffix(" s")) == pytest.approx(result.virtual_s / 2, abs=2)
    canvas.dblclick()
    assert page.locator(".zoomed").count() == 0


def test_a_line_reaches_its_peak_on_the_scale(visit, result):
    plot = visit(run_page(result)).locator(".plot").first
    line = plot.locator(".trace path").first.bounding_box()
    labels = plot.locator("text[text-anchor=end]").all_text_contents()
    bottom, *_, top = (each.bounding_box()["y"] for each in plot.locator(".rule").all())
    assert (bottom - line["y"]) / (bottom - top) * float(labels[-1]) == pytest.approx(
        result.sent, rel=0.1
    )


def test_a_fault_is_shaded_where_it_held(visit, result):
    page = visit(run_page(result))
    is_painted = """(plot, share) => {
        const x = plot.querySelector(".area").getBBox().width * share;
        return plot.querySelector(".shade").isPointInFill(new DOMPoint(x, 2));
    }"""
    plot = page.locator(".plot").first
    painted = [plot.evaluate(is_painted, at_s / result.virtual_s) for at_s in (3, 7, 13, 17)]
    assert painted == [False, True, True, False]


def test_the_theme_follows_the_system_until_it_is_switched(visit, result):
    page = visit(run_page(result))

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.press("#theme", "Enter")
    page.reload()
    assert background() == light


def test_a_live_page_reloads_unless_it_is_being_read(visit, result):
    page = visit(run_page(result, refresh_s=600))
    page.clock.install()
    page.reload()
    page.click(".event > summary")
    page.clock.fast_forward(601_000)
    assert page.locator(".event[open]").count() == 1
    page.click(".event > summary")
    with page.expect_event("load"):
        page.clock.fast_forward(601_000)
