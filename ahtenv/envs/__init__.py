"""The Gymnasium front ends, and the batched core that they share."""
