"""Baselines and settings for NoisySearch-v0."""
