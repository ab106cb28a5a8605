"""The parts of detailed_cells.py."""
