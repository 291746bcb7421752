"""Speed beside peers: the same work on the same threads, in one run, with outputs that agree."""
