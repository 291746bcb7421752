"""Speed beside peers: the same work on one thread, in one run, with outputs that agree."""
