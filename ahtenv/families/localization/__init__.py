"""SourceLocalization-v0."""
