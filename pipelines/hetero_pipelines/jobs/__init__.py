"""The record of jobs, which guests and host services keep alike."""
