"""Known dynamical systems."""
