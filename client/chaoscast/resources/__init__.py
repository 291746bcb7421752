"""Handles on what a service stores or computes."""
