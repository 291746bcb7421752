"""Feng et al.: what time-delay machines do at sites that they never saw."""
