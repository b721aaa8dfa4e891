"""ActiveLearning-v0."""
