"""Greedy search, sampling and beam search. They see a model only as a `StepScorer`."""
