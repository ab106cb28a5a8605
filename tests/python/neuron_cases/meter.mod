: Sums through a POINTER, in each kind of block that surrounds a step.
NEURON { SUFFIX meter  POINTER total  RANGE before, steps }
ASSIGNED { v total before steps }
BEFORE BREAKPOINT { total = 0  before = v }
AFTER SOLVE { total = total + 0.01*(v - before) }
BEFORE STEP { steps = steps + 1 }
