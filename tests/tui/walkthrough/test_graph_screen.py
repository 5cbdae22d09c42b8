from explainer.problem.options import make_problem
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.runs import LINE
from tests.support.ui import run_app

# v1 = x + y = 3, J = v1·x = −6
PRODUCT = {"objective": "(x + y)*x", "start": "x=-2,y=5", "steps": 1, "rate": 0.1}
NETWORK = {
    "table": "a,b,y\n0,1,1\n1,1,0",
    "model": "h = relu(W x + c); y = dot(w, h) + d",
    "shapes": {"h": 2},
    "steps": 1,
}


def run_walkthrough(options, **settings):
    return run_app(lambda: WalkthroughScreen(make_problem(options)), **settings)


async def test_graph_advances_one_node_at_a_time_and_traces_a_clicked_gradient():
    async with run_walkthrough(PRODUCT) as user:
        await user.press("n")
        await user.click("G graph")
        await user.press("right")
        assert "v₁ = x + y = −2 + 5 = 3" in user.text and "−6" not in user.text
        await user.press("end")
        assert "(−2)·1 + 1·3 = 1" in user.text and "used twice" in user.text
        await user.click("(−2)")
        await user.press("enter")
        assert "This is the gradient ∂J/∂" in user.text
        await user.press("escape", "escape", "right")
        assert "Graph at step 1" in user.lines[0] and "Inputs" in user.lines[0]


async def test_graph_shares_step_and_row_with_the_walkthrough():
    async with run_walkthrough(LINE) as user:
        await user.type_keys(["n", "n", "r", "2", "enter", "G"])
        assert "Graph at step 1, row 2" in user.lines[0]
        await user.press("n", "down", "f")
        assert "Graph at step 2, row 3, folded" in user.lines[0]
        await user.press("escape")
        assert "step 2 of 3" in user.lines[0] and user.app.screen.session.row == 3


async def test_graph_shows_units_and_weights_in_ascii():
    async with run_walkthrough(NETWORK, ascii_only=True, is_presenting=True) as user:
        await user.type_keys(["G", "tab", "tab"])
        assert "Units and weights, by gradient" in user.lines[0] and user.text.isascii()
        await user.press("t")
        assert "Forward pass   question 1" in user.lines[0] and user.text.isascii()


async def test_graph_of_several_sums_shows_the_reason():
    async with run_walkthrough(LINE | {"cost": "sum((yhat - y)^2)/sum(yhat^2 + 1)"}) as user:
        await user.press("G", "right", "t")
        assert "The cost combines 2 sums" in user.text


async def test_graph_practice_fills_in_answers_and_names_a_missed_path():
    async with run_walkthrough(PRODUCT) as user:
        await user.type_keys(["t", "ctrl+g", "g", "enter"])
        blank_count = user.text.count("___")
        await user.type_keys(["3", "enter"])
        assert "Right" in user.text and user.text.count("___") < blank_count
        await user.type_keys(["down"] * 5 + ["3", "enter"])
        assert "question 6 of 6" in user.lines[0] and "A missing path" in user.text
