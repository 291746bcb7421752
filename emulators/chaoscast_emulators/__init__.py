"""Emulators of dynamical systems, as a plain library."""
