import gc
import os
import signal
import uuid

import pytest


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch):
    """Set EXPLAINER_HOME to a temporary directory, to protect the real progress file."""
    # A numbered directory would list all the earlier ones, in quadratic time.
    home = tmp_path_factory.mktemp(f"home-{uuid.uuid4().hex}", numbered=False)
    monkeypatch.setenv("EXPLAINER_HOME", str(home))


@pytest.fixture
def no_fix_search(monkeypatch):
    """Disable the trial runs for a fix, which take most of the time of a failed run's report."""
    monkeypatch.setattr("explainer.pipeline.fix_search.Diagnosis.verified_fix", None)


@pytest.fixture
def no_formula_mistake_search(monkeypatch):
    """Disable the search for the mistake behind a wrong formula. It is still graded as wrong."""
    monkeypatch.setattr(
        "explainer.tutor.grading.formula_grader._find_matching_mistakes", lambda *_: ()
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report skipped tests as failures if NO_SKIPS is set, as it is in CI."""
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, but NO_SKIPS is set: {report.longrepr}"
    return report


def pytest_configure():
    """Configure the process as the `explainer` command does, before NumPy is imported."""
    gc.set_threshold(500_000)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads spin on the other workers' cores
    # In a background job, subprocesses would inherit SIG_IGN.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Exclude the imported modules and the collected tests from garbage collection."""
    gc.freeze()
