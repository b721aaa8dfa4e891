"""Validation of the arguments that several families share, and the parts that they build."""
