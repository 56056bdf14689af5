"""A self-assessment: run a job, keep each party's view, and see how much it gives away."""
