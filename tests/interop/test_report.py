"""Reports in Chromium, on a laptop's screen and on a phone's."""

import json
import re
import subprocess

import pytest

pytestmark = pytest.mark.own_network

MARKUP = "</script><b>"
SCREENS = {"laptop": (1280, "light"), "phone": (360, "dark")}


ROUTES = [f"/api/v1/models/sentence-embedder/{verb}" for verb in ("embed", "rerank", "split")]


def trace_of_a_server():
    """Its routes have long names and their own times, and three slow requests come in a row."""
    events = []
    for number in range(600):
        micros = 5000 + number if number in (300, 303, 306) else 100 * (1 + number % 3) + number % 7
        place = {"ph": "X", "pid": 1, "tid": 1, "ts": 10_000 * number}
        events.append(place | {"name": "request", "dur": micros, "args": {"route": ROUTES[number % 3]}})
    return json.dumps(events)


@pytest.fixture
def write(option, tmp_path):
    """Writes a page by its name, and gives its URL."""
    profiles, others, page = option("--profiles"), option("--others"), tmp_path / "page.html"
    sources = {
        "pytorch": others / "kineto_v100_resnet50_2021.json.gz",
        "jax": others / "jax_rocm_attention.xplane.pb.gz",
        "server": tmp_path / "server.json",
    }
    sources["server"].write_text(trace_of_a_server())

    def write_page(name):
        if name == "comparison":
            arguments = ["diff", profiles / "markup", profiles / "markup-slower", "--html", page]
        else:
            arguments = ["report", sources.get(name, profiles / name), "-o", page]
        subprocess.run([option("--command"), *arguments], check=True, capture_output=True)
        return page.as_uri()

    return write_page


def opened(browser, url, screen="laptop", **options):
    """The page, and a list of all that it complains of or asks for."""
    width, scheme = SCREENS[screen]
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme, **options)
    troubles = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: request.url == url or troubles.append(request.url))
    page.goto(url, wait_until="networkidle")
    return page, troubles


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", ["quickstart", "pool", "leak", "pytorch", "jax", "server", "markup", "comparison"])
def test_a_page_opens_quietly_and_fits_the_screen(browser, write, name, screen):
    page, troubles = opened(browser, write(name), screen)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.locator(".findings dd").count() >= 2
    assert page.evaluate("document.documentElement.scrollWidth") == SCREENS[screen][0]
    assert (page.locator("b, img").count(), page.locator("script").count(), troubles) == (0, 1, [])


def test_markup_in_names_is_shown_as_text(browser, write):
    page, _ = opened(browser, write("markup"))
    for part in [".findings", "#latency-over-time", ".categories", ".waterfall", ".flame", "#spans", "#the-capture"]:
        assert MARKUP in page.locator(part).first.inner_text(), part
    page, _ = opened(browser, write("comparison"))
    assert MARKUP in page.locator("#changes").inner_text()
    assert page.locator("#changes tbody tr").count() == page.locator(".interval circle").count() == 2


def test_findings_and_charts_need_no_script(browser, write):
    page, _ = opened(browser, write("quickstart"), java_script_enabled=False)
    assert "batch ran 50 times" in page.locator(".findings").inner_text()
    for part in ["#latency-over-time .wide svg", "#distribution svg", ".waterfall svg", ".flame span", "#spans td"]:
        assert page.locator(part).first.is_visible(), part


def test_charts_take_the_dark_themes_colours(browser, write):
    colours = """() => [...document.querySelectorAll('.chart svg > *')]
        .flatMap(shape => [getComputedStyle(shape).stroke, shape.tagName == 'line' ? 'none' : getComputedStyle(shape).fill])"""
    light, dark = (set(opened(browser, write("markup"), screen)[0].evaluate(colours)) for screen in SCREENS)
    assert len(dark) >= 5 and light & dark == {"none"}


def test_the_table_sorts_and_searches_and_the_flame_graph_zooms(browser, write):
    page, troubles = opened(browser, write("quickstart"))

    def column(number):
        return page.locator(f"#spans tbody tr:visible > :nth-child({number})").all_inner_texts()

    for descends in (True, False):
        page.locator("#spans").get_by_role("button", name="count").click()
        assert column(5) == sorted(["50", "50", "100", "100", "300", "300", "300"], key=int, reverse=descends)
    page.get_by_role("searchbox").fill("TAN")
    assert column(1) == ["tanh\nin forward > layer"]

    whole, tanh = page.locator(".flame span").first, page.locator(".flame span", has_text="tanh")
    tanh.dispatch_event("click")
    assert tanh.bounding_box()["width"] == whole.bounding_box()["width"]
    whole.click()
    assert tanh.bounding_box()["width"] < whole.bounding_box()["width"] / 2
    assert troubles == []


def shown_rows(page):
    return page.locator("#spans tbody tr:visible > th")


def test_the_search_finds_whole_names_and_each_name_of_a_finding(browser, write):
    page, _ = opened(browser, write("pytorch"))
    labels = shown_rows(page).all_inner_texts()
    assert len(labels) == len(set(labels)) > 200

    page.get_by_role("searchbox").fill("threshold_kernel_impl")
    assert "threshold_kernel_impl" in shown_rows(page).first.get_attribute("title")
    names = [name for name in page.locator(".findings code").all_inner_texts() if not name.startswith("/")]
    assert len(names) >= 4
    for name in names:
        page.get_by_role("searchbox").fill(re.sub(r" \d+$", "", name))
        assert 0 < shown_rows(page).count() < len(labels), name


def test_the_profilers_own_span_is_marked_and_last(browser, write):
    page, _ = opened(browser, write("jax"))
    rows = shown_rows(page).all_inner_texts()
    assert "start_trace" not in rows[0] + page.locator(".findings").inner_text()
    own = [row for row in rows if row.split("\n")[0].endswith("start_trace")]
    assert own and all("the profiler's own" in row for row in own)


def test_names_stay_in_view_on_a_phone(browser, write):
    page, _ = opened(browser, write("pytorch"), "phone")
    name, before = shown_rows(page).first, shown_rows(page).first.bounding_box()
    assert page.locator("#spans .scrolls").evaluate("table => (table.scrollLeft = 1000, table.scrollLeft)") > 100
    assert name.bounding_box()["x"] == before["x"]


def test_the_keyboard_zooms_the_flame_graph(browser, write):
    page, _ = opened(browser, write("quickstart"))
    whole = page.locator(".flame span").first
    whole.focus()
    page.keyboard.press("Tab")
    chosen = page.locator(".flame span:focus")
    assert chosen.bounding_box()["width"] < 0.9 * whole.bounding_box()["width"]
    page.keyboard.press("Enter")
    assert chosen.bounding_box()["width"] == whole.bounding_box()["width"]


def test_sorting_shows_the_top_row_and_the_search_box_agrees_with_the_rows_after_back(browser, write):
    page, _ = opened(browser, write("pytorch"))
    table, everything = page.locator("#spans .scrolls"), shown_rows(page).count()
    assert table.evaluate("table => (table.scrollTop = 2000, table.scrollTop)") > 0
    page.locator("#spans").get_by_role("button", name="count").click()
    assert table.evaluate("table => table.scrollTop") == 0

    page.get_by_role("searchbox").fill("conv")
    page.goto("about:blank")
    page.go_back()
    assert (page.get_by_role("searchbox").input_value() == "") == (shown_rows(page).count() == everything)


@pytest.mark.parametrize("screen", SCREENS)
def test_close_marks_and_long_categories_can_be_read(browser, write, screen):
    page, _ = opened(browser, write("server"), screen)
    marks = page.locator("#latency-over-time svg:visible text").all_text_contents()
    assert "1, 2, 3" in [mark.strip() for mark in marks]
    assert page.locator(".legend li").all_inner_texts() == ROUTES


def test_an_empty_profile_has_a_page_that_says_so(browser, write):
    page, troubles = opened(browser, write("empty"))
    assert "No span" in page.locator(".findings").inner_text() and troubles == []
