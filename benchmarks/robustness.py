"""Put seeded random problems through `run`: `python -m benchmarks.robustness [COUNT [FIRST]]`.

Each is printed as JSON and as text, and in one other format in turn. Every tenth is run again
through the command line, which must print the same bytes. Its fix, script and graph are checked,
and in turn its sections, its second derivatives or a sweep. `--extended` draws problems with
arrays, likelihoods, functions of the target, penalties, Newton's method and line searches.
"""

import argparse
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from explainer.api.result import Result
from explainer.errors import InputError
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import format_shell_options, make_problem
from tests.support import audit
from tests.support.commands import run_command
from tests.support.random_extended_problems import generate_extended_problem
from tests.support.random_problems import generate_problem

_TIMEOUT_SECONDS = 30  # of processor time
_FORMAT_CYCLE = ("pdf", "html", "markdown", *["python", "latex"] * 8)
_AUDIT_CYCLE = (
    *[audit.find_convexity_errors] * 4,
    *[audit.find_sweep_errors] * 2,
    audit.find_section_errors,
)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError(f"still running after {_TIMEOUT_SECONDS} s")


def check_problem(seed: int, options: dict[str, Any], counts: Counter[str]) -> list[str]:
    """Return the defects in the output for the problem `options`, and update `counts`."""
    try:
        result = solve_problem(make_problem(options))
    except InputError:
        counts["refused"] += 1
        return []
    output_format = _FORMAT_CYCLE[seed % len(_FORMAT_CYCLE)]
    counts.update([result.outcome, f"also as {output_format}"])
    defects = audit.find_output_errors(options, result, [output_format])
    extra_audit = _AUDIT_CYCLE[seed % len(_AUDIT_CYCLE)]
    counts.update({extra_audit.__name__: 1, "fixes": int(bool(result.diagnosis.fix_changes))})
    for find_errors in (audit.find_fix_errors, audit.find_script_errors, audit.find_graph_errors):
        defects += find_errors(options, result)
    defects += extra_audit(options, result)
    if seed % 10 == 0:
        counts["also by the command"] += 1
        if (
            run_command(f"run {format_shell_options(options)} --format json").json
            != Result(result).to_dict()
        ):
            defects.append("the command line gives different JSON")
    return defects


def _check_seed(
    generate: Callable[[int], dict[str, Any]], seed: int
) -> tuple[list[str], Counter[str]]:
    """Return the defects and the counts of `generate(seed)`; a timeout is a defect."""
    counts: Counter[str] = Counter()
    signal.signal(signal.SIGPROF, _raise_timeout)
    signal.setitimer(signal.ITIMER_PROF, _TIMEOUT_SECONDS)
    try:
        defects = check_problem(seed, generate(seed), counts)
    except Exception:
        defects = [traceback.format_exc(limit=-4)]
    signal.setitimer(signal.ITIMER_PROF, 0)
    counts.update(problems=1, faulty=int(bool(defects)))
    return defects, counts


def main() -> int:
    """Check the problems that the command line selects; return exit status 1 on any defect."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem_count", metavar="COUNT", type=int, nargs="?", default=2000)
    parser.add_argument("first_seed", metavar="FIRST", type=int, nargs="?", default=0)
    parser.add_argument("--extended", action="store_true")
    parser.add_argument("--workers", type=int, help="number of processes (default: one per core)")
    arguments = parser.parse_args()
    generate = generate_extended_problem if arguments.extended else generate_problem
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.problem_count)
    total_counts: Counter[str] = Counter()
    with ProcessPoolExecutor(arguments.workers) as pool:
        results = pool.map(partial(_check_seed, generate), seeds)
        for seed, (defects, counts) in zip(seeds, results, strict=True):
            total_counts.update(counts)
            if defects:
                print(f"{generate.__name__}({seed}): {'; '.join(defects[:3])}", flush=True)
    print(", ".join(f"{name} {count:,}" for name, count in total_counts.most_common()))
    return int(total_counts["faulty"] > 0)


if __name__ == "__main__":
    sys.exit(main())
