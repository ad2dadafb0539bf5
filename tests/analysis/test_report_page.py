"""report.html in headless Chromium."""

import pytest

from browsing import offline_browser
from reporting import analyze_recordings, finding, place, report, write_process

MARKUP = "</code></pre></title>\"'><img src=x onerror=alert(1)>{kind}&amp;"
CONTRAST = """(selector) => {
    const light = (colour) => colour.match(/\\d+/g).slice(0, 3)
        .map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);
    let element = document.querySelector(selector);
    const text = light(getComputedStyle(element).color);
    while (getComputedStyle(element).backgroundColor.startsWith("rgba"))
        element = element.parentElement;
    return text / light(getComputedStyle(element).backgroundColor);
}"""


@pytest.fixture(scope="module")
def browser(sanitized):
    if sanitized:
        pytest.skip("test_report.py writes the page on this build")
    with offline_browser() as browser:
        yield browser


@pytest.fixture
def visit(browser, cli):
    """Opens the page, which must ask for nothing else."""
    requests = []

    def visit(width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((cli.folder / "out/report.html").as_uri())
        return page

    yield visit
    assert {url.rpartition("/")[2] for url in requests} == {"report.html"}


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_finding_stands_beside_its_source_and_sass(cli, data, root, visit, width, scheme):
    analyze_recordings(cli, data / "hangs/missing_syncthreads", "deadlock")
    report(cli, "--source-root", root)
    page = visit(width, color_scheme=scheme)
    assert page.inner_text("h1") == "1 error"
    source, sass = (page.locator(name).first for name in (".source", ".sass"))
    assert "__syncthreads" in source.locator(".marked").inner_text()
    assert "BAR.SYNC" in sass.locator(".marked").inner_text()
    assert sass.locator("span").count() == 7
    assert (source.bounding_box()["y"] == sass.bounding_box()["y"]) == (width > 1000)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for selector in (".message", ".marked", ".marked i", ".count", "summary b"):
        ratio = page.evaluate(CONTRAST, selector)
        assert (ratio if scheme == "dark" else 1 / ratio) > 4.4, selector
    page.click("summary")
    assert not source.is_visible()


def test_names_and_source_stay_text(cli, visit):
    name = cli.write("<img src=x>\"'.cu", MARKUP)
    hostile = {"file": f"{cli.folder}/{name}", "line": 1, "sass": MARKUP}
    related = [place(role=MARKUP, **hostile), place(role="b", file=MARKUP, line=MARKUP)]
    launch = [finding(MARKUP, message=MARKUP, related=related, **hostile)]
    launch.append(finding("not_modelled", "note", message=MARKUP))
    origin = {"file": MARKUP, "line": 1, "function": MARKUP}
    write_process(cli, "out", launch, kernel=MARKUP, origins=[origin])
    report(cli)
    page = visit(360)
    assert page.locator("img, script").count() == 0
    for selector in (".title", ".message", ".source", ".sass", "dd", "#not_checked"):
        assert MARKUP in page.locator(selector).first.inner_text(), selector
    assert page.get_attribute("h3 code", "title") == hostile["file"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
