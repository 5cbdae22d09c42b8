"""Report sections that derive the model, its cost and its partial derivatives."""
