"""Lining up a user's columns, units, times and forcings with a model's."""
