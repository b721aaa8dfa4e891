"""GroupTesting-v0 and GroupTestingPlate-v0."""
