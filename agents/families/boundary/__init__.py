"""Baselines and settings for BoundaryDetection-v0."""
