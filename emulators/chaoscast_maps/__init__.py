"""Columns back on their grid's axes, and maps of them. The client and the library both use it, and it needs neither."""
