"""Rules about one kernel or one build: its resources, its code, its launches and its counters."""
