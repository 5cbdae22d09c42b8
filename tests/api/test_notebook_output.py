"""Notebook output, with and without the sanitizing that Jupyter applies to untrusted notebooks."""

import lxml.html
import nh3

from explainer import explain
from tests.support.browser import browser  # noqa: F401

TABLE = {"x": [1, 2, 3], "y": [2, 3, 5]}


def sanitize_html(source):
    """Return `source` as Jupyter leaves it: MathML and SVG become text, and scripts vanish."""
    return nh3.clean(source, url_schemes={"data"}, clean_content_tags={"script", "style"})


def test_notebook_output_keeps_formulas_and_figures_when_sanitized():
    result = explain(TABLE, steps=1, scale="none", title="<i>$5 or $6</i>")
    page = lxml.html.fromstring(sanitize_html(result._repr_html_()))
    text = page.text_content()
    assert r"\frac{1}{2 m}" in text and "12m" not in text
    assert page.find(".//h1").text_content() == "<i>$5 or $6</i>"
    assert all(node.count("$") < 2 for node in page.itertext())
    sources = [image.get("src") for image in page.iterfind(".//img")]
    assert sources and all(source.startswith("data:image/png;base64,") for source in sources)


def test_notebook_output_becomes_full_version_where_scripts_run(browser):  # noqa: F811
    page = browser.new_page()
    page.set_content(explain(TABLE, steps=3, title="</script>")._repr_html_())
    assert page.locator("img").count() == 0 < page.locator("math").count()
    assert page.locator("h1").all_text_contents() == ["</script>"]
    assert page.get_by_role("button", name="Play").is_visible()
