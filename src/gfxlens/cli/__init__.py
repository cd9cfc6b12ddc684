"""The command line: each command parses its options, calls a tool and renders the result."""

import gc

# A command makes millions of small objects and few cycles. This is set here so that it holds for the imports too.
gc.set_threshold(100_000, 20, 1_000)
