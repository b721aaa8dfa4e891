"""One package for each family of problems, with its baselines, metrics, curves and hyperparameters."""
