"""Pooled testing in files: a sample sheet, worklists, results and calls, with the log as the only state."""
