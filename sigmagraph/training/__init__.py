"""The loop around the step: validating, and what a run keeps of training."""
