"""Baselines and settings for AHT-v0 and AHTStopping-v0."""
