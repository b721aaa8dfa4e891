"""NoisySearch-v0."""
