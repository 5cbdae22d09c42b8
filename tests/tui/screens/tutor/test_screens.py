"""The check and practice screens, driven by keyboard."""

from textual.events import Paste

from explainer.problem.options import make_problem
from explainer.tui.screens.tutor.check import CheckScreen
from explainer.tui.screens.tutor.practice import PracticeScreen
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.runs import LINE, solve_named_problem, solve_options
from tests.support.ui import run_app


async def submit_text(user, text):
    await user.type_keys(text)
    await user.press("enter")


async def test_check_screen_diagnoses_propagates_and_corrects_mistake():
    result, answers = solve_options(**LINE), []
    async with run_app(lambda: CheckScreen(result, answers)) as user:
        await submit_text(user, "[b]J@0")
        assert 'no = in "[b]J@0"' in user.text
        user.app.post_message(Paste("theta1@1 = 2.3\ngradient.theta1@0 = -23"))
        await user.wait_until_idle()
        assert "carried forward" in user.text
        assert "not divided by m" in user.text
        assert "7.6667" not in user.text
        await user.press("ctrl+r")
        assert "7.6667" in user.text
        await user.press("ctrl+e")
        await submit_text(user, "/3")
        assert "1 of 2 right" in user.text
        assert "carried forward" not in user.text
        await user.press("up", "ctrl+d")
        assert "1 of 1 right" in user.text
    async with run_app(
        lambda: CheckScreen(result, answers), size=(140, 45), ascii_only=True
    ) as user:
        assert "-23/3" in user.text
        assert user.text.isascii()


async def test_practice_screen_grades_hints_and_scores_step():
    async with run_app(lambda: PracticeScreen(solve_named_problem("line"), 1)) as user:
        assert "the prediction in row 3 at step 1" in user.text
        await submit_text(user, "2.6")
        assert "Give more digits" in user.text
        await submit_text(user, "2.63")
        await user.press("enter")
        await submit_text(user, "2.37")
        assert "sign is flipped" in user.text
        await user.press("tab", "tab", "tab")
        assert "Hint 3 of 3" in user.text
        assert "−2.3667" not in user.text
        await user.press("tab")
        assert "−2.3667" in user.text
        await user.type_keys(["down"] * 6)  # without waiting between keys
        assert "1 right at the first try, 1 shown, 5 skipped" in user.text
        await user.press("ctrl+g")
        await submit_text(user, "d")
        assert "Which rule gives the next line?" in user.text


async def test_paste_keeps_unparsable_line_and_grades_others():
    result = solve_options(**LINE)
    async with run_app(lambda: CheckScreen(result, [])) as user:
        user.app.post_message(Paste(f"J = 38/(6{' + 0' * 30}\ngradient.theta1@0 = -7.67"))
        await user.wait_until_idle()
        assert "1 of 2 right" in user.text
        assert "This could not be read" in user.text
        await user.press("ctrl+e")
        await submit_text(user, ")")
        assert "2 of 2 right" in user.text


async def test_edited_answer_can_split_into_two_entries():
    result = solve_options(**LINE)
    async with run_app(lambda: CheckScreen(result, [])) as user:
        await submit_text(user, "J = 6.33")
        await user.press("ctrl+e")
        await submit_text(user, ", theta1 = 0.767")
        assert "2 of 2 right" in user.text


async def test_practice_prompt_is_adjacent_to_givens_on_large_screen():
    async with run_app(
        lambda: PracticeScreen(solve_named_problem("line"), 1), size=(140, 45)
    ) as user:
        assert user.find_text("What is")[1] - user.find_text("Given")[1] < 8
        await user.press("tab", "tab", "tab", "tab")
        assert not user.app.screen.main_view.remaining_line_count


async def test_quit_confirms_only_for_partially_completed_round():
    async with run_app(lambda: PracticeScreen(solve_named_problem("line"), 1)) as user:
        practice = user.app.screen
        await user.press("tab")
        assert not practice.get_quit_warning()
        await submit_text(user, "2.63")
        await user.press("ctrl+c")
        assert "You have done 1 of 7 questions." in user.text
        await user.type_keys(["n", *["down"] * 7])
        assert "6 skipped" in user.text and not practice.get_quit_warning()


async def test_practice_opened_at_the_result_starts_from_step_zero():
    async with run_app(lambda: WalkthroughScreen(make_problem(LINE))) as user:
        await user.press("end", "t")
        assert "Practice: step 0" in user.text
