"""The wording of notes on parameters that the data does not determine."""

from explainer import explain


def test_two_constant_inputs_are_named_in_the_plural():
    columns = {"a": [2] * 5, "b": [3] * 5, "c": [1, 2, 3, 4, 6], "y": [2, 3, 5, 4, 7]}
    result = explain(columns, model="y = p*a + q*b + r*c + s", steps=1)
    assert any("The inputs a and b are constant" in note for note in result.to_dict()["notes"])
