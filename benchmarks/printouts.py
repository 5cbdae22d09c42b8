"""Export: a whole PDF command against the imports, and many pages against one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import EXPLAINER, Ratio, measure_command_time, measure_import_time


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of exporting each format."""
    import_seconds = measure_import_time()
    with tempfile.TemporaryDirectory() as directory:

        def measure_export(file_name: str, *arguments: str) -> float:
            return measure_command_time(
                EXPLAINER, *arguments, "-o", str(Path(directory, file_name)), repeats=3
            )

        pdf_seconds = measure_export("run.pdf", "run", "houses")
        yield Ratio(
            "houses as a PDF with figures / the imports", pdf_seconds, import_seconds, max_ratio=6
        )
        slides_seconds = measure_export("slides.pdf", "run", "houses", "--slides")
        yield Ratio("houses as slides / the imports", slides_seconds, import_seconds)
        html_seconds = measure_export("run.html", "run", "houses")
        yield Ratio("houses as HTML with a slider / the imports", html_seconds, import_seconds)
        network_seconds = measure_export(
            "network.pdf", "run", "network", "--steps", "100", "--detail", "full"
        )
        yield Ratio("a network in full detail / houses, as PDFs", network_seconds, pdf_seconds)
