"""The interpreter and compiled programs take the same calls, so most tests run on both."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mechfuse as mf
from support import AXPY, LEAK, ctrl_c_when, run_process

ENDLESS = """mechfuse 1
symbol n
array count: f64[n]
while true {
  map i in 0:n { count[i] = count[i] + 1 }
}
"""


@pytest.fixture(params=["interpreted", "compiled"])
def runner(request):
    def make(text):
        graph = mf.Graph.parse(text)
        return graph.interpret if request.param == "interpreted" else mf.compile(graph)

    return make


def test_writes_into_the_callers_memory_and_nowhere_else(runner):
    memory = np.ones(9)
    x = np.arange(5.0)
    x.flags.writeable = False
    runner(AXPY)(x=x, y=memory[2:7], a=3)
    assert memory.tolist() == [1, 1, 1, 4, 7, 10, 13, 1, 1]


def test_takes_strided_views_as_they_lie(runner):
    run = runner("""mechfuse 1
        symbol n, step
        array a: f64[n] strides [step]
        map i in 0:n { a[i] = f64(i + 1) }
    """)
    memory = np.zeros(5)
    run(a=memory[::-2])
    assert memory.tolist() == [3, 0, 2, 0, 1]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones(4, np.float32)}, "must be f64, not f32"),
        ({"x": np.ones(4, np.int64)}, "must be f64, not i64"),
        ({"x": np.ones(4, complex)}, "dtype complex128"),
        ({"x": np.ones(4, np.dtype(float).newbyteorder())}, "native byte order"),
        ({"x": np.ones(4, "f8,i4")["f0"]}, "no whole number of elements"),
        ({"x": np.zeros(33, np.uint8)[1:].view(float)}, "misaligned"),
        ({"x": np.ones(8)[::2]}, "strides"),
        ({"x": np.ones(5)}, "shape"),
        ({"x": np.ones((4, 1))}, "dimensions"),
        ({"x": np.ma.masked_equal([1.0, 2, 3, 4], 2)}, "masked"),
        ({"x": [1.0] * 4}, "NumPy array of float64, not list"),
        ({"x": 1.0}, "NumPy array"),
        ({"y": read_only(np.ones(4))}, "writable"),
        ({"a": "2"}, "must be a number"),
        ({"a": None}, "must be a number"),
        ({"a": 10**400}, "too large"),
        ({"n": 5}, "shape"),
        ({"n": 4.0}, "must be an integer"),
        ({"product": np.ones(4)}, "no argument 'product'"),
    ],
)
def test_refuses_what_it_would_have_to_convert(runner, change, message):
    arguments = {"x": np.ones(4), "y": np.ones(4), "a": 2.0} | change
    with pytest.raises(mf.InputError, match=message):
        runner(AXPY)(**arguments)
    assert arguments["y"].tolist() == [1] * 4


def test_refuses_missing_and_overlapping_arguments(runner):
    both = np.ones(4)
    with pytest.raises(mf.InputError, match="'a' is missing"):
        runner(AXPY)(x=np.ones(4), y=both)
    with pytest.raises(mf.InputError, match="overlap"):
        runner(AXPY)(x=both, y=both, a=1)


def test_numbers_serve_only_for_scalars_that_hold_them_and_are_not_written(runner):
    run = runner("""mechfuse 1
        scalar k: i32
        scalar x: f32
        scalar total: f64
        total = f64(k) + f64(x)
    """)
    total = np.array(0.0)
    run(k=np.int64(3), x=0.5, total=total)
    assert total == 3.5
    for change, message in [
        ({"total": 0.0}, "writes 'total'"),
        ({"k": 2**31}, "at most"),
        ({"k": 1.5}, "integer"),
        ({"x": 1e300}, "cannot hold"),
    ]:
        with pytest.raises(mf.InputError, match=message):
            run(**{"k": 3, "x": 0.5, "total": total} | change)


def test_argument_names_cannot_collide_with_options(runner):
    text = """mechfuse 1
        symbol self
        array threads: f64[self]
        scalar arguments: f64 = 4
        map i in 0:self { threads[i] = arguments }
    """
    arguments = mf.Graph.parse(text).allocate(self=2)
    runner(text)(**arguments)
    assert arguments["threads"].tolist() == [4, 4]


def test_an_index_out_of_bounds_is_an_error(runner):
    run = runner("""mechfuse 1
        symbol n
        array index: i64[n]
        array a: f64[n]
        map i in 0:n { a[index[i]] += 1 }
    """)
    with pytest.raises(mf.RunError, match="'a'"):
        run(index=np.array([0, 2]), a=np.zeros(2))


def test_other_threads_run_meanwhile_and_ctrl_c_stops_it(runner):
    run = runner(ENDLESS)
    count = np.zeros(100)
    with pytest.raises(KeyboardInterrupt), ctrl_c_when(lambda: count[0] > 0):
        run(count=count)
    assert count[0] > 0


def test_threads_may_share_a_program(runner):
    run = runner(AXPY)
    outputs = np.zeros((16, 1000))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda a: run(x=np.ones(1000), y=outputs[a], a=a), range(16)))
    assert (outputs == np.arange(16)[:, None]).all()


def test_python_exits_cleanly_while_a_daemon_thread_works():
    script = f"""if True:
        import threading, numpy, mechfuse
        count = numpy.zeros(100)
        run = mechfuse.Graph.parse({ENDLESS!r}).interpret
        threading.Thread(target=lambda: run(count=count), daemon=True).start()
        while count[0] == 0: pass
        print("leaving")
    """
    assert run_process(sys.executable, "-c", script) == "leaving\n"


@pytest.mark.parametrize(
    "callback",
    [
        "auto_optimize(graph, policy=lambda proposal: nap() or proposal.default)",
        "auto_optimize(graph, extra_passes=[Pass('mine', nap)])",
        "Population(load(LEAK), backend='interpreter').run(1e9, progress=nap)",
    ],
)
def test_python_exits_cleanly_while_a_daemon_thread_is_called_back(callback):
    # The object `slow` holds up Python's exit, so that the daemon thread wakes during it.
    script = f"""if True:
        import sys, threading, time, types
        from mechfuse import *
        graph, LEAK = Graph.parse({AXPY!r}), {str(LEAK)!r}
        asked = threading.Event()
        def nap(*_):
            asked.set()
            time.sleep(0.02)
        def work():
            while True: {callback}
        class Slow:
            def __del__(self, sleep=time.sleep): sleep(0.2)
        sys.modules["other"] = types.ModuleType("other")
        sys.modules["other"].slow = Slow()
        threading.Thread(target=work, daemon=True).start()
        print(asked.wait(60))
    """
    assert run_process(sys.executable, "-c", script) == "True\n"
