"""simulate_hnn.py RESULTS whole|brief: hnn-core's default network with the ERP drives."""

import sys

import numpy as np
from hnn_core import neymotin_2020_model, simulate_dipole
from hnn_core.network_models import add_erp_drives_to_jones_model

results, extent = sys.argv[1:]
is_whole = extent == "whole"
network = neymotin_2020_model(mesh_shape=(10, 10) if is_whole else (3, 3))
add_erp_drives_to_jones_model(network)
(dipole,) = simulate_dipole(network, tstop=170 if is_whole else 1, n_trials=1)
response = network.cell_response
spikes = sorted(zip(response.spike_gids[0], response.spike_times[0], strict=True))
np.savez(results, spikes=spikes, **dipole.data)
