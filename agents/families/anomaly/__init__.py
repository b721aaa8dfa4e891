"""Baselines and settings for AnomalyDetection-v0."""
