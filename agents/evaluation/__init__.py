"""Comparing policies: by exact enumeration where that is fast, and otherwise on common episodes."""
