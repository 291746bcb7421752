"""What the papers leave open."""
