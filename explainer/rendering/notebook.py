"""Rendering of a Document for a notebook, which may or may not be trusted.

Jupyter removes MathML, SVG, stylesheets and scripts from untrusted output. So the markup is
portable HTML, and a script replaces it with the full version where scripts run.
"""

import hashlib
import json

from explainer.document import Document, Heading, Paragraph
from explainer.rendering import html
from explainer.rendering.options import PrintOptions
from explainer.rendering.portable_html import PortableRenderer

# A fragment, unlike innerHTML, runs its scripts.
_TEMPLATE = """<div class="explainer-{key}">{portable_html}</div>
<script>
for (const output of document.querySelectorAll(".explainer-{key}")) {{
  output.replaceWith(document.createRange().createContextualFragment({full_html}));
}}
</script>"""


def render_notebook_html(document: Document) -> str:
    """Return `document` as the HTML output of a notebook cell."""
    full_html = html.render_document(document, PrintOptions(fragment=True))
    blocks = (
        *[Heading((document.title,), level=0)] * bool(document.title),
        *[Paragraph(document.subtitle)] * bool(document.subtitle),
        *document.blocks,
    )
    # No character that ends the script or starts a formula is left in the literal.
    literal = json.dumps(full_html.decode()).replace("<", r"\x3c").replace("$", r"\x24")
    return _TEMPLATE.format(
        key=hashlib.sha256(full_html).hexdigest()[:12],
        portable_html=PortableRenderer().render_blocks(blocks),
        full_html=literal,
    )
