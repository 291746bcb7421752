"""Measuring runs against data: hindcasts, skill, climate and Lyapunov exponents."""
