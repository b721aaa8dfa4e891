"""WBAN-v0 and WBANDaily-v0."""
