"""Prices and pages for a small shop."""
