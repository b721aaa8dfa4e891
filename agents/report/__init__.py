"""A comparison as one HTML page that works offline, with every figure as SVG and its numbers as CSV."""

lazy from .page import write_report

__all__ = ["write_report"]
