"""AHT-v0, AHTStopping-v0 and AHTSwitching-v0."""
