"""What `check` and `diff` hold a build against: another build, a baseline and a configuration."""
