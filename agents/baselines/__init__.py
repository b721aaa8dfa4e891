"""The papers' policies. Each selects an experiment, and stops at a threshold on the risk."""
