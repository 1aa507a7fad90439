"""Episodes of depression, relapse models and risk trajectories."""
