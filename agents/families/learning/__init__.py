"""Baselines and settings for ActiveLearning-v0."""
