"""Time series, their forcings and their files."""
