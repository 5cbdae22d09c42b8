"""Execution of the exported NumPy scripts."""


def load_script(report, tmp_path):
    """Return the global names of the script that `report` exports, without running `main`."""
    report.save(tmp_path / "script.py")
    namespace = {"__name__": "script"}
    exec(compile((tmp_path / "script.py").read_bytes(), "script.py", "exec"), namespace)
    return namespace
