"""Baselines and settings for PlumeSearch-v0."""
