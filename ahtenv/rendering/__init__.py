"""Rendering of episodes, and the figures that several families share."""
