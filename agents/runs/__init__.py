"""The run directory format, and the policies stored in it. Nothing here imports torch."""
