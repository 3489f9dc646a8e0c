"""Reports in Chromium, on a laptop's screen and on a phone's."""

import subprocess

import pytest

pytestmark = pytest.mark.own_network

MARKUP = "</script><b>"
SCREENS = {"laptop": (1280, "light"), "phone": (360, "dark")}


@pytest.fixture
def write(option, tmp_path):
    """Writes a page by its name, and gives its URL."""
    profiles, others, page = option("--profiles"), option("--others"), tmp_path / "page.html"
    sources = {
        "pytorch": others / "kineto_v100_resnet50_2021.json.gz",
        "jax": others / "jax_rocm_attention.xplane.pb.gz",
    }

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
@pytest.mark.parametrize("name", ["quickstart", "pool", "leak", "pytorch", "jax", "empty", "markup", "comparison"])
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
