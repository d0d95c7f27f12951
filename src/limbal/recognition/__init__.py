"""Unwrapping, iris codes, matching and galleries."""
