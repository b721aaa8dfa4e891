"""Baselines and settings for Tracking-v0."""
