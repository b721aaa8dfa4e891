"""AnomalyDetection-v0."""
