"""Objectives: the reward, the termination and the decision of an episode."""
