"""Measuring an emulator against data."""
