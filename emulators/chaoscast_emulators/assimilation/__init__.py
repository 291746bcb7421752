"""Filters, which estimate the state of a model from observations."""
