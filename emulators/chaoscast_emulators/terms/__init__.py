"""What equations are made of, how they are run, and how they are written."""
