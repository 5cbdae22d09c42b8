"""Print each ratio: `python -m benchmarks [AREA ...]`."""

import importlib
import pkgutil
import sys
from pathlib import Path

from benchmarks.timing import format_ratio

_EXCLUDED_MODULES = ("__main__", "jax_baseline")  # the second cannot be imported without its extra


def main(areas: list[str]) -> int:
    """Run the benchmarks of `areas`, or all; return exit status 1 if a goal is missed."""
    module_names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    missed_count = 0
    for area in areas or [name for name in module_names if name not in _EXCLUDED_MODULES]:
        if measure_ratios := getattr(
            importlib.import_module(f"benchmarks.{area}"), "measure_ratios", None
        ):
            print(f"{area:<60} {'ours':>9} {'baseline':>9}")
            for ratio in measure_ratios():
                print(format_ratio(ratio), flush=True)
                missed_count += not ratio.is_goal_met
    return 1 if missed_count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
