"""Policies that run without Python: a decision tree, a flowchart and an offline page."""
