"""PlumeSearch-v0."""
