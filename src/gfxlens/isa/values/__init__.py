"""Integer values as functions of the thread's id, found by evaluating a kernel on sample arguments.

docs/values.md has the method and its assumptions.
"""
