"""Tracking-v0."""
