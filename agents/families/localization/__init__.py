"""Baselines and settings for SourceLocalization-v0."""
