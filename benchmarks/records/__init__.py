"""The default search beside peers, on public measured records."""
