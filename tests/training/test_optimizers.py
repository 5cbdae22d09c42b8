import pytest

from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.training.optimizers import CUSTOM_RULE, create_optimizer


def parse_optimizer(text, **options):
    return create_optimizer(Problem(optimizer=text, **options))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (" Adam ", "adam"),
        ("θ := θ - α*g", "gd"),
        ("v ← βv + g; θ ← θ − α(g + βv)", "nesterov"),
        ("s = s + g^2; theta = theta - rate*g/sqrt(s + eps)", CUSTOM_RULE),
    ],
)
def test_preset_is_recognized_in_any_notation(text, name):
    assert parse_optimizer(text).name == name


def test_optimizer_lists_state_variables_and_used_constants():
    adam, momentum = parse_optimizer("adam"), parse_optimizer("momentum", beta=0.5)
    assert [variable.name for variable in adam.state] == ["v", "s"]
    assert {variable.name: value for variable, value in momentum.constants.items()} == {"beta": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("adma", "Did you mean adam"),
        ("sgd", "--batch 1"),
        ("", "Choose gd"),
        ("w = w - rate*g", "never sets theta"),
        ("theta = theta - rate*grad", "uses grad, which nothing sets"),
        ("theta = theta - rate", "never uses the gradient g"),
        ("beta = 0.5; theta = theta - beta*g", "set it with --beta"),
        ("theta = theta - g; g", "must set a name"),
        ("theta = theta - rate*mean(g)", "belongs in the cost"),
        ("theta = theta - rate*", "ends too soon"),
    ],
)
def test_invalid_rule_raises_error_with_hint(text, message):
    with pytest.raises(InputError, match=message):
        parse_optimizer(text)


def test_e_is_epsilon_unless_raised_to_power():
    optimizer = create_optimizer(
        Problem(optimizer="s = s + g^2; theta = theta - rate*g/(sqrt(s) + e)")
    )
    assert optimizer.name == "adagrad"
    assert not create_optimizer(Problem(optimizer="theta = theta - rate*e^(-t)*g")).constants
