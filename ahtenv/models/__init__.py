"""Models of the outcome distribution and the cost of each experiment, and the other parts of a `Problem`."""
