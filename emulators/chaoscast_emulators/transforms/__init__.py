"""Fitted maps between the data and what a family sees."""
