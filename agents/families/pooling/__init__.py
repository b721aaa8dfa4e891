"""Baselines and settings for GroupTesting-v0 and GroupTestingPlate-v0."""
