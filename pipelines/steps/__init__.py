"""The steps that stages and jobs are made of. Each takes the run and its inputs."""
