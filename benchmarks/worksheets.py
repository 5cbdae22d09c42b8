"""Thirty sheets with keys against the imports, and thirty variants as a quiz against PDF."""

import tempfile
from collections.abc import Iterator

from benchmarks.timing import EXPLAINER, Ratio, measure_command_time, measure_import_time
from explainer.tutor.worksheets.kinds import KIND_TITLES, MIXED_KIND

_QUIZ_SOURCES = ("--kind=update", "--kind=backprop", f"--kind={MIXED_KIND}")


def measure_ratios() -> Iterator[Ratio]:
    """Yield the ratio for each kind of worksheet, two examples, and each quiz format."""
    import_seconds = measure_import_time()
    with tempfile.TemporaryDirectory() as directory:

        def measure_export(source: str, file_name: str, *options: str) -> float:
            arguments = source, "--variants=30", "--seed=7", "-o", f"{directory}/{file_name}"
            return measure_command_time(EXPLAINER, "worksheet", *arguments, *options, repeats=2)

        kind_options = (f"--kind={kind}" for kind in (*KIND_TITLES, MIXED_KIND))
        for source in ("houses", "network", *kind_options):
            seconds = measure_export(source, "sheets.pdf", "--key", f"{directory}/key.pdf")
            yield Ratio(f"{source}: 30 with keys, as PDF", seconds, import_seconds, max_ratio=5)
        for source in _QUIZ_SOURCES:
            pdf_seconds = measure_export(source, "sheets.pdf")
            for name, file_name in (("Moodle", "quiz.xml"), ("QTI", "quiz.zip")):
                seconds = measure_export(source, file_name)
                yield Ratio(f"{source}: 30 as {name} / PDF", seconds, pdf_seconds, max_ratio=1)
