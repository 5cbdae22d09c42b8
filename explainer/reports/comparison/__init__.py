"""Reports that compare guesses, branches of a run and predictions for new inputs."""
