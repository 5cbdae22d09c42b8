"""Rule-by-rule differentiation."""
