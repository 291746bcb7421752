"""Trying candidates and choosing among them."""
