"""The envs' loop with real outcomes, and its log."""
