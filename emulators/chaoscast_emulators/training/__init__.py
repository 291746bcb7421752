"""Fitting methods that families share."""
