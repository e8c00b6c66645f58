"""The words that every layer shares: changes, plans, requests, events, errors and settings."""

VERSION = "0.1.0"
