"""Baselines and settings for WBAN-v0 and WBANDaily-v0."""
