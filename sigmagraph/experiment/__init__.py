"""A training job from graph file to scored run, sweeps of jobs, and growing a run."""
