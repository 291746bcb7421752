"""Running a fitted emulator, and saying how far to trust it."""
