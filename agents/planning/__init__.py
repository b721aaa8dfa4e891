"""Dynamic programming on the belief: the policy `optimal`, and upper bounds on the return of any policy."""
