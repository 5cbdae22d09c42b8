"""The model and cost, built from presets or parsed formulas."""
