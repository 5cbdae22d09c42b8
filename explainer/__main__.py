"""`python -m explainer` is the `explainer` command."""

import sys

from explainer.cli import main

sys.exit(main())
