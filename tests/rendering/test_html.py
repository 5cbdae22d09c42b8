"""Tests of the HTML output in a browser."""

import pytest

from explainer.rendering.formats import render_document
from explainer.rendering.options import PrintOptions
from tests.support.browser import browser  # noqa: F401
from tests.support.commands import run_command
from tests.support.documents import build_animation, build_document, build_long_sum, build_table


@pytest.fixture(scope="module")
def page_url(tmp_path_factory):
    path = tmp_path_factory.mktemp("html") / "run.html"
    path.write_bytes(
        render_document(
            build_document(build_long_sum(), build_table(column_count=20), build_animation()),
            "html",
        )
    )
    return path.as_uri()


@pytest.fixture(scope="module")
def shared_page(browser):  # noqa: F811
    return browser.new_page(offline=True)


@pytest.fixture
def page(shared_page):
    shared_page.emulate_media(media="screen")
    shared_page.set_viewport_size({"width": 1280, "height": 720})
    shared_page.goto("about:blank")
    return shared_page


def get_visible_frames(page):
    layers = page.locator("figcaption [data-frame]:visible")
    return set(layers.evaluate_all("layers => layers.map(layer => layer.dataset.frame)"))


def test_page_is_self_contained_and_fits_mobile_width(page, page_url):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(page_url)
    assert requested_urls == [page_url]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_slider_selects_animation_frame(page, page_url):
    page.goto(page_url)
    assert get_visible_frames(page) == {"3"}
    page.get_by_role("slider").fill("1")
    assert get_visible_frames(page) == {"1"}
    assert page.locator("figcaption").inner_text() == "Step 1"
    page.get_by_role("button", name="Play").click()
    page.get_by_text("Step 3").wait_for()


def test_substeps_expand_and_print_hides_controls(page, page_url):
    page.goto(page_url)
    assert page.get_by_text("moves").is_hidden()
    page.get_by_text("In smaller steps").click()
    assert page.get_by_text("moves").is_visible()
    page.emulate_media(media="print")
    assert page.get_by_role("slider").is_hidden()
    assert page.get_by_text("moves").is_visible()


def test_fragments_are_isolated_from_host_page_and_each_other(page):
    host_html = (
        "<h2>a</h2><p>b</p><table><tr><td>c</td></tr></table><svg><path/></svg><math></math>"
    )
    get_styles_script = """() => [...document.querySelectorAll('body, main *')].map(element => {
        const style = getComputedStyle(element);
        return [style.color, style.font, style.padding, style.strokeLinejoin, style.textAlign];
    })"""
    page.set_content(f"<main>{host_html}</main>")
    original_styles = page.evaluate(get_styles_script)
    first, second = (
        render_document(document, "html", PrintOptions(fragment=True)).decode()
        for document in (
            build_document(build_animation()),
            build_document(build_table(), build_animation()),
        )
    )
    page.set_content(f"<main>{host_html}</main>{first}{second}")
    assert page.evaluate(get_styles_script) == original_styles
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    assert len(ids) == len(set(ids))
    page.get_by_role("slider").first.fill("0")
    assert page.locator("figcaption").all_inner_texts() == ["Step 0", "Step 3"]


def test_long_formula_does_not_shrink_explanation_column(page):
    units = " + ".join(f"v{n}*tanh(w{n}*x + b{n})" for n in range(1, 4))
    page.set_viewport_size({"width": 1100, "height": 700})
    page.set_content(run_command("derive", "--model", f"y = {units}", "--format", "html").stdout)
    explanations = page.locator(".ex-why:visible")
    assert min(explanations.evaluate_all("all => all.map(each => each.offsetWidth)")) > 400


# One example of each form of derivation.
@pytest.mark.parametrize(
    "example", ["houses", "homes", "curve", "exam", "network", "least-squares", "flowers", "xor"]
)
def test_expanded_substeps_fit_phone_tablet_and_laptop_widths(page, example):
    page.set_content(run_command("derive", example, "--format", "html").stdout)
    folds = page.locator("details")
    assert folds.count() > 0
    folds.evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    measure_overflow = """grids => grids.map(grid => Math.max(
        grid.scrollWidth - grid.clientWidth, grid.getBoundingClientRect().right - innerWidth))"""
    for width in (390, 820, 1366):
        page.set_viewport_size({"width": width, "height": 700})
        overflows = page.locator("details .ex-lines").evaluate_all(measure_overflow)
        assert max(overflows) <= 1, width
