"""What a fresh interpreter runs as it starts. This folder goes on its PYTHONPATH."""
