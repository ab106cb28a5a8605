"""The parts of `mechfuse.neuron`."""
