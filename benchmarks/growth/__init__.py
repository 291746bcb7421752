"""How time and memory grow, from a usual size to ten times that."""
