"""The parts of accelerate.py, the benchmark of mechfuse inside NEURON."""
