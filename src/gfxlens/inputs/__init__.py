"""From paths to what they hold: each file is classified once and read once, here or in a worker."""
