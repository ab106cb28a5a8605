"""evaluate_l5pc.py RESULTS whole|brief FOLDER cvode|fixed: one evaluation of BluePyOpt's l5pc.

It scores the released parameters, with a forked process for each protocol as BluePyOpt has it.
"""

import sys

import numpy as np

results, extent, folder, method = sys.argv[1:]
sys.path.insert(0, folder)

import l5pc_evaluator  # noqa: E402
from l5pc_analysis import release_params  # noqa: E402

evaluator = l5pc_evaluator.create()
evaluator.sim.cvode_active = method == "cvode"
evaluator.sim.initialize()
protocols = evaluator.fitness_protocols
if extent == "brief":
    for stimulus in protocols["bAP"].stimuli:
        stimulus.total_duration = 1
    evaluator.run_protocols([protocols["bAP"]], release_params)
    sys.exit()

responses = evaluator.run_protocols(protocols.values(), release_params)
scores = evaluator.fitness_calculator.calculate_scores(responses)
traces = {name: np.array([one["time"], one["voltage"]]) for name, one in responses.items()}
np.savez(results, scores=[scores[name] for name in sorted(scores)], **traces)
