"""The parts of DWARF 4 and 5 that lie in the inner loops. pyelftools, which is slow there, reads the headers."""
