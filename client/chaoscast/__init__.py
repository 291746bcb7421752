"""The Python client of a chaoscast service."""
