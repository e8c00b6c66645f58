"""Repair by search: many cheap candidates, tried on the failing tests in order of promise."""
