"""BoundaryDetection-v0."""
