import copy
import pickle
import weakref
from fractions import Fraction

import pytest
from sympy import Add, Mul

from explainer.document import Role
from explainer.symbolic.expressions import (
    NumberLiteral,
    SymbolStyle,
    Variable,
    add,
    find_outermost,
    mul,
)


def test_variable_is_interned_by_content():
    variable = Variable("theta1", Role.PARAMETER)
    assert variable is Variable("theta1", Role.PARAMETER, SymbolStyle("θ", "1"))
    assert variable is copy.deepcopy(variable) is pickle.loads(pickle.dumps(variable))
    assert variable not in (
        Variable("theta1"),
        Variable("theta1", Role.PARAMETER, is_per_row=True),
        1,
    )


def test_unreferenced_variable_is_garbage_collected():
    reference = weakref.ref(Variable("used once"))
    assert reference() is None


def test_add_and_mul_equal_unevaluated_sympy_nodes():
    terms = Variable("y"), NumberLiteral(0), Variable("x"), Variable("x")
    assert add(*terms) == Add(*terms, evaluate=False)
    assert mul(*terms) == Mul(*terms, evaluate=False)
    assert add(*terms).args == mul(*terms).args == terms


@pytest.mark.parametrize("text", ["0", "-1.50e-7", "23/3", ".5", "5.", "1e300", "0." + "3" * 60])
def test_number_literal_value_is_exact(text):
    assert NumberLiteral(text).value == Fraction(text)


def test_find_outermost_skips_descendants_of_matches():
    a, b = Variable("a"), Variable("b")
    matches = find_outermost(add(mul(a, b), b), {a: 1, b: 0, mul(a, b): 2}.get)
    assert list(matches.items()) == [(mul(a, b), 2), (b, 0)]
