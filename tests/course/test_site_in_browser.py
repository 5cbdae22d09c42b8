"""The site's pages in Chromium, at a phone's size and a laptop's."""

import json
import re
import zlib
from functools import cache

import pytest

from explainer.course.catalog import list_lessons
from tests.support.browser import browser  # noqa: F401
from tests.support.commands import run_command

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

DEVICES = {
    "phone": {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True},
    "laptop": {"viewport": {"width": 1366, "height": 768}, "color_scheme": "dark"},
}
LAPTOP_SAMPLE = "line", "graphs", "softmax", "houses"  # sliders, diagrams, matrices, a walk
# At w = 0 the errors are 1000 and 2000, so J = 2,500,000 and dJ/dw = -5000. The best w is 1000.
LESSON = """# A <b> & c

Every kind of question.

```problem line
table = "x,y;1,1000;2,2000"
model = "y = w*x"
cost = "mse"
scale = "none"
rate = 0.1
steps = 3
```

## Choose

Show: derivation

### Which is learned?

- [ ] The input
  > That is given.
- [x] The weight

## Type

### What is the gradient?

- number: gradient.w@0
- if cost@0: That is the cost.
- hint: Differentiate.
- hint: Then substitute.

## Formula

### What is the prediction?

- formula: prediction
- if w + x: Multiply them.

## Slide

Show: sliders

### Get the cost below 1.

- goal: cost@0 < 1
- solution: w=1000

## Set

Show: cost

### End below 1.

- goal: cost@last < 1
- change: rate
- solution: 0.2
- if cost@last > cost@0: It rose to {cost@last}.

## Predict

Show: graph

### What will the line do?

- [ ] Fall
  > It rises.
- [x] Rise
- watch: walk fit
"""
# Visits each section with everything unfolded, and returns what breaks the layout rules.
LAYOUT_SCRIPT = """async () => {
  const violations = new Set();
  for (const section of [null, ...document.querySelectorAll("section")]) {
    if (section && !section.checkVisibility()) {
      location.hash = section.id;
      await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    }
    for (const question of section?.querySelectorAll(".ex-question") ?? []) {
      for (const reply of question.querySelectorAll("template")) question.append(reply.content);
    }
    for (const element of section?.querySelectorAll("[hidden], details, .ex-folded") ?? []) {
      Object.assign(element, { hidden: false, open: true }).classList.remove("ex-folded");
    }
    const report = (violation) => violations.add(`${section?.id}: ${violation}`);
    if (document.documentElement.scrollWidth > screen.width) report("overflow");
    for (const element of (section ?? document.body).querySelectorAll(":not(math *, path)")) {
      if (!element.checkVisibility()) continue;
      const { width, height } = element.getBoundingClientRect();
      if (element.matches("a, button, input, summary") && Math.min(width, height) < 44) {
        report(`small target ${element.outerHTML.slice(0, 60)}`);
      }
      if (parseFloat(getComputedStyle(element).fontSize) < 16) report(`small ${element.tagName}`);
    }
  }
  return [...violations];
}"""


@pytest.fixture(scope="module")
def get_device_page(browser):  # noqa: F811
    """A function that returns the device's one page, since a new page starts a new process."""
    return cache(lambda device: browser.new_page(offline=True, **DEVICES[device]))


@pytest.fixture
def open_page(get_device_page):
    """A function that opens a file. Any script error or other request fails the test."""
    errors, pages = [], []

    def record_error(error):
        errors.append(error)

    def record_request(request):
        if not request.is_navigation_request():
            errors.append(request.url)

    def open_file(path, device="phone"):
        pages.append(page := get_device_page(device))
        page.on("pageerror", record_error)
        page.on("request", record_request)
        page.goto(path.as_uri())
        return page

    yield open_file
    for page in pages:
        page.evaluate("localStorage.clear()")
        page.remove_listener("pageerror", record_error)
        page.remove_listener("request", record_request)
    assert errors == []


def build_site(directory, lesson_text=LESSON, lesson_name="01-all.md"):
    (directory / lesson_name).write_text(lesson_text, "utf-8")
    result = run_command("site", directory / lesson_name, "-o", directory / "site")
    assert result.status == 0, result.stderr
    return directory / "site"


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    return build_site(tmp_path_factory.mktemp("course"))


def press_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def turn_page(page, title):
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("heading", name=title)).to_be_visible()


def get_feedback(page):
    return page.locator(".ex-feedback:visible").first


def submit_number(page, text):
    page.get_by_role("textbox").first.fill(text)
    press_button(page, "Check")


def test_lesson_is_finished_with_wrong_answers_first_and_a_reload(open_page, site_directory):
    page = open_page(site_directory / "index.html")
    link = page.get_by_role("link", name="A <b> & c")
    link.tap()

    lines = page.locator(".ex-derivation > .ex-lines > .ex-right").filter(visible=True)
    expect(lines).to_have_count(1)
    press_button(page, "Next line")
    expect(lines).to_have_count(2)
    press_button(page, "The input")
    expect(get_feedback(page)).to_have_text("That is given.")
    press_button(page, "The weight")
    expect(get_feedback(page)).to_contain_text("Right.")

    turn_page(page, "Type")
    submit_number(page, "2500000")
    press_button(page, "Hint")
    page.reload()
    expect(get_feedback(page)).to_have_text("That is the cost.")
    expect(page.locator(".ex-hint:visible")).to_have_text(["Hint 1. Differentiate."])
    submit_number(page, "-5000")
    expect(get_feedback(page)).to_contain_text("Right.")

    turn_page(page, "Formula")
    for operator, reply in (("+", "Multiply them."), ("", "Right.")):
        pattern = re.compile(rf"^w[\s\u2062]*{re.escape(operator)}\s*x.?$")
        page.get_by_role("button").filter(has_text=pattern).click()
        expect(get_feedback(page)).to_contain_text(reply)

    turn_page(page, "Slide")
    press_button(page, "Check")
    expect(get_feedback(page)).to_contain_text("Not there yet")
    slider = page.get_by_role("slider")
    values = json.loads(slider.locator("..").get_attribute("data-values"))
    slider.fill(str(values.index("500")))
    expect(page.locator("figcaption:visible > :visible")).to_contain_text("625,000")
    expect(page.locator(".ex-plot-title:visible")).to_contain_text("500")
    slider.fill(str(values.index("1,000") - 1))
    press_button(page, "Raise w")
    expect(get_feedback(page)).to_contain_text("You did it.")

    turn_page(page, "Set")
    press_button(page, "1")  # each step multiplies the error by -4, and so the cost by 16
    expect(get_feedback(page)).to_contain_text(re.compile(r"It rose to 1(0,240|\.024)"))
    expect(page.locator(".ex-outcome .ex-plot:visible")).to_have_count(1)
    press_button(page, "0.2")
    expect(get_feedback(page)).to_contain_text("You did it.")

    page.get_by_role("link", name="All").click()
    expect(link).to_contain_text("5 of 6 questions solved")
    link.click()
    turn_page(page, "Predict")
    gradient_label = page.locator(".ex-diagram text:visible", has_text="(1)")
    expect(gradient_label).to_have_count(1)
    page.get_by_role("slider").fill("0")
    expect(gradient_label).to_have_count(0)
    press_button(page, "Fall")
    expect(get_feedback(page)).to_have_text("It rises.")
    expect(page.get_by_text("Step 3")).to_be_visible()
    expect(page.get_by_text("You have solved 6 of 6 questions.")).to_be_visible()
    page.get_by_role("link", name="Back to the list").click()
    expect(link).to_contain_text("Done")


def test_number_input_reads_regional_notation(open_page, site_directory):
    page = open_page(site_directory / "all.html")
    page.goto(f"{page.url}#type")
    correct = ["−5000", "–5,000", "-5 000,0", "-5.000,0", "-5'000", "-5e3", "-5k", "-10000/2"]
    incorrect = ["5000", "-5.000", "-50,00", "-5000 - 1", "-5,0,00", "0x10", "five", ""]
    correct += ["2*-2500", "−(1,000 + 2·2000)", "-2(3000 - 500)", "-50² x 2", "-10^4/2", "-5e3*2^0"]
    correct += ["-1/2*10^4", "-10000/4/0.5", "-5000*ln(e)", "-sqrt(25e6)", "-5*10^3^1", "0-2,5*2e3"]
    incorrect += ["-10000/1(2)", "(-5000", "-5000)", "-5000*", "-5000*a^0", "-1/0", "(" * 9999]
    verdicts = page.evaluate(
        """texts => texts.map(text => {
            const section = document.querySelector("#type");
            section.querySelector(".ex-retry").click();
            section.querySelector("input").value = text;
            section.querySelector(".ex-check").click();
            return section.querySelector(".ex-feedback").textContent.startsWith("Right");
        })""",
        correct + incorrect,
    )
    assert verdicts == [True] * len(correct) + [False] * len(incorrect)


def test_progress_survives_renumbered_and_edited_lesson(open_page, tmp_path):
    lesson = LESSON.partition("## Type")[0]
    page = open_page(build_site(tmp_path, lesson) / "all.html")
    press_button(page, "The weight")
    edited = lesson.replace("## Choose", "## New\n\nText.\n\n## Pick")
    build_site(
        tmp_path, edited.replace("- [ ] The input", "- [ ] No\n- [ ] The input"), "07-all.md"
    )
    page.reload()
    turn_page(page, "Pick")
    expect(page.get_by_text("You have solved 1 of 1")).to_be_visible()
    expect(page.locator(".ex-solution")).to_be_visible()


@pytest.mark.parametrize(
    ("stored", "is_preserved"), [('{"version": 2}', True), ("{damaged", False)]
)
def test_only_a_newer_progress_format_is_left_alone(
    open_page, site_directory, stored, is_preserved
):
    page = open_page(site_directory / "all.html")
    page.evaluate("text => localStorage.setItem(localStorage.key(0), text)", stored)
    page.reload()
    press_button(page, "The weight")
    expect(get_feedback(page)).to_contain_text("Right.")
    assert (page.evaluate("localStorage.getItem(localStorage.key(0))") == stored) == is_preserved


def test_page_works_in_a_frame_without_storage(open_page, site_directory, tmp_path):
    path = tmp_path / "host.html"
    url = (site_directory / "all.html").as_uri()
    path.write_text(f'<iframe sandbox="allow-scripts" height="700" src="{url}#type"></iframe>')
    frame = open_page(path, "laptop").frame_locator("iframe")
    submit_number(frame, "-5000")
    expect(get_feedback(frame)).to_contain_text("Right.")
    expect(frame.get_by_text("cannot keep your progress")).to_be_visible()
    turn_page(frame, "Formula")


def test_self_marking_sheet_marks_each_entry_of_an_array(open_page, tmp_path):
    (tmp_path / "p.toml").write_text(
        'table = "a,b,y;1,2,3;2,0,4"\nmodel = "y = w^T x"\ncost = "sse"\nrate = 0.1\n'
        'scale = "none"\nstart = { w = [0, 0] }'
    )
    command = "worksheet", tmp_path / "p.toml", "--variants", 1
    (variant,) = run_command(*command, "--format", "json").json["variants"]
    run_command(*command, "--self-marking", "-o", tmp_path / "sheet.html")
    page = open_page(tmp_path / "sheet.html")
    expected = {item["quantity"]: item["answer"] for item in variant["questions"]}["gradient.w@0"]
    question = page.locator(".ex-question", has=page.locator(".ex-array")).first
    entries = question.locator(".ex-array input")
    entries.nth(0).fill(str(expected[0]))
    entries.nth(1).fill(str(-expected[1]))
    press_button(question, "Check")
    assert [entry.get_attribute("aria-invalid") for entry in entries.all()] == ["false", "true"]
    entries.nth(1).fill(str(expected[1]))
    press_button(question, "Check")
    expect(entries.nth(1)).to_have_attribute("aria-invalid", "false")
    assert page.evaluate(LAYOUT_SCRIPT) == []


@pytest.mark.parametrize("name", [*(entry.name for entry in list_lessons()), "houses"])
def test_every_page_is_small_and_fits_a_phone(open_page, tmp_path, name):
    assert run_command("site", name, "-o", tmp_path).status == 0
    path = tmp_path / f"{name}.html"
    assert len(zlib.compress(path.read_bytes())) <= 500_000
    for device in DEVICES if name in LAPTOP_SAMPLE else ["phone"]:
        assert open_page(path, device).evaluate(LAYOUT_SCRIPT) == []


def test_index_fits_both_devices(open_page, site_directory):
    for device in DEVICES:
        assert open_page(site_directory / "index.html", device).evaluate(LAYOUT_SCRIPT) == []
