"""The parts of scripts/generate_opcode_tables.py."""
