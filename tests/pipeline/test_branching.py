import numpy as np
import pytest

from explainer.data.cell_editing import replace_cell
from explainer.diagnostics.metrics import predict_targets
from explainer.errors import InputError
from explainer.pipeline.branching import create_branch, has_same_start
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from tests.support.runs import HOUSES, LINE, solve_branch

TWO_FEATURES = {"table": "a,b,y\n1,40,3\n2,10,4\n4,30,9\n7,20,11", "steps": 4}


def solve_keys(keys):
    return solve_problem(make_problem(keys))


def test_unchanged_branch_continues_parent_run():
    parent = solve_keys(LINE | {"steps": 9})
    branch = solve_branch(parent, {}, 4)
    assert (
        branch.run.get_record(5).parameters.tolist() == parent.run.get_record(9).parameters.tolist()
    )


def test_branch_resets_optimizer_state_and_decay():
    parent = solve_keys(LINE | {"optimizer": "momentum", "decay": 0.5})
    parent_record = parent.run.get_record(2)
    first = solve_branch(parent, {"rate": 0.05}, 2).run.get_record(0)
    assert first.next_parameters == pytest.approx(
        parent_record.parameters - 0.05 * parent_record.gradient
    )


def test_branch_keeps_automatic_scaling_with_explicit_rate_or_start():
    parent = solve_keys(HOUSES)
    for changes in ({"rate": 0.1}, {"start": "theta1=5"}):
        assert solve_branch(parent, changes, 0).prepared.scaling.method == "zscore"
    assert create_branch(parent, {"start": "theta1=5"}, 3).parent_step == 0


@pytest.mark.parametrize("scale", ["none", "minmax", "max", "auto"])
def test_rescaled_branch_preserves_predictions(scale):
    parent = solve_keys(HOUSES)
    branch = create_branch(parent, {"scale": scale}, 2)
    expected = predict_targets(parent.prepared, parent.run.get_record(2).parameters, {"size": 1000})
    assert predict_targets(
        branch.prepared, branch.initial_parameters, {"size": 1000}
    ) == pytest.approx(expected)


def test_edited_table_changes_scaling_and_preserves_predictions():
    parent = solve_keys(HOUSES)
    branch = solve_branch(parent, {}, 2, replace_cell(parent.prepared.table, 0, "size", "5000"))
    assert branch.prepared.scaling.get_scaler("size").center == np.mean([5000, 915, 1186, 1365])
    expected = predict_targets(parent.prepared, parent.run.get_record(2).parameters, {"size": 1000})
    assert predict_targets(
        branch.prepared, branch.prepared.initial_parameters, {"size": 1000}
    ) == pytest.approx(expected)


def test_branch_matches_weights_by_feature_and_zeroes_new_ones():
    parent = solve_keys(TWO_FEATURES | {"predict": "a=1,b=2"})
    parameters = parent.run.get_record(3).parameters
    branch = create_branch(parent, {"features": "b^2,b"}, 3)
    assert branch.initial_parameters.tolist() == [parameters[0], 0, parameters[2]]
    assert branch.new_parameter_indices == (1,)


def test_new_target_resets_parameters_and_drops_invalid_predictions():
    branch = create_branch(solve_keys(TWO_FEATURES | {"predict": "a=1,b=2"}), {"target": "b"}, 3)
    assert (branch.parent_step, branch.initial_parameters.any(), branch.problem.predict) == (
        0,
        False,
        (),
    )


def test_branch_rejects_unknown_optimizer():
    with pytest.raises(InputError, match="Did you mean adam"):
        create_branch(solve_keys(LINE), {"optimizer": "adma"})


def test_has_same_start_ignores_scaling():
    first = solve_branch(solve_keys(HOUSES), {"rate": 0.1}, 2)
    assert has_same_start(first.prepared, solve_branch(first, {"scale": "max"}, 0).prepared)
    assert not has_same_start(first.prepared, solve_branch(first, {"scale": "max"}, 1).prepared)
