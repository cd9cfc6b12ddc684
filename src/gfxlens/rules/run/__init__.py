"""Rules about a whole run, or the ranks of a job."""
