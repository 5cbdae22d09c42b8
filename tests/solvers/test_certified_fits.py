"""The reference optimum of `explain` against NIST's certified nonlinear regressions."""

import pytest

from explainer import explain

# From NIST's Statistical Reference Datasets: model, x, y, both starts, the certified values.
CERTIFIED_FITS = {
    "BoxBOD": (
        "y = b1*(1 - exp(-b2*x))",
        [1, 2, 3, 5, 7, 10],
        [109, 149, 149, 191, 213, 224],
        [(1, 1), (100, 0.75)],
        (213.80940889, 0.54723748542),
    ),
    "DanWood": (
        "y = b1*x^b2",
        [1.309, 1.471, 1.49, 1.565, 1.611, 1.68],
        [2.138, 3.421, 3.597, 4.34, 4.882, 5.66],
        [(1, 5), (0.7, 4)],
        (0.76886226176, 3.8604055871),
    ),
    "MGH09": (
        "y = b1*(x^2 + x*b2)/(x^2 + x*b3 + b4)",
        [4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625],
        [0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246],
        [(25, 39, 41.5, 39), (0.25, 0.39, 0.415, 0.39)],
        (0.19280693458, 0.19128232873, 0.12305650693, 0.13606233068),
    ),
    "Rat42": (
        "y = b1/(1 + exp(b2 - b3*x))",
        [9, 14, 21, 28, 42, 57, 63, 70, 79],
        [8.93, 10.8, 18.59, 22.33, 39.35, 56.11, 61.73, 64.62, 67.08],
        [(100, 1, 0.1), (75, 2.5, 0.07)],
        (72.462237576, 2.6180768402, 0.067359200066),
    ),
    "Rat43": (
        "y = b1/((1 + exp(b2 - b3*x))^(1/b4))",
        list(range(1, 16)),
        [16.08, 33.83, 65.8, 97.2, 191.55, 326.2, 386.87, 520.53, 590.03, 651.92, 724.93, 699.56,
         689.96, 637.56, 717.41],
        [(100, 10, 1, 1), (700, 5, 0.75, 1.3)],
        (699.6415127, 5.2771253025, 0.75962938329, 1.2792483859),
    ),
}  # fmt: skip


@pytest.mark.parametrize("start_index", [0, 1])
@pytest.mark.parametrize("name", CERTIFIED_FITS)
def test_optimum_matches_certified_values_from_published_start(name, start_index):
    model, x, y, starts, expected = CERTIFIED_FITS[name]
    names = [f"b{index + 1}" for index in range(len(expected))]
    start = dict(zip(names, starts[start_index], strict=True))
    result = explain(data={"x": x, "y": y}, model=model, start=start, rate=1e-9, steps=0)
    parameters = result.to_dict()["optimum"]["parameters"]
    assert [parameters[name] for name in names] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", CERTIFIED_FITS)
def test_optimum_matches_certified_values_without_start(name):
    model, x, y, _, expected = CERTIFIED_FITS[name]
    parameters = explain(data={"x": x, "y": y}, model=model, steps=0).to_dict()["optimum"]
    actual = [parameters["parameters"][f"b{index + 1}"] for index in range(len(expected))]
    assert actual == pytest.approx(expected, rel=1e-6)
