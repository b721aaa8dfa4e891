"""Estimating one policy's return: rollouts, exact enumeration, control variates and intervals."""
