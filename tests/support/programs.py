"""Pytest markers that skip a test if an external program is not installed."""

import shutil

import pytest

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
