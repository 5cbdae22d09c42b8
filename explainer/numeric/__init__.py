"""Formulas compiled to cost, gradient and Hessian."""
