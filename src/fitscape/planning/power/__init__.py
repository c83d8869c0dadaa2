"""Power, bias and coverage, by simulating a study many times."""
