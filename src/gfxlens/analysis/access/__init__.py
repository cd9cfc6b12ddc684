"""How the lanes of a kernel reach LDS and device memory, summed up for the rules."""
