"""Reduced models beside their peers, on gridded records."""
