"""Scher & Messori: what networks do in regions and under forcings that they never saw."""
