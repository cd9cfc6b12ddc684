"""Rules about the difference from another build, another run or a budget."""
