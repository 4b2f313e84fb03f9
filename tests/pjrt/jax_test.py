"""The wheel, as a JAX user meets it. `make test-wheel` runs this with JAX_PLATFORMS=tenon,cpu."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback, serialize_executable, sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erfc, erfinv

TENON, CPU = jax.devices("tenon")[0], jax.devices("cpu")[0]
TYPE_NAMES = """int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128
float8_e5m2 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz float8_e4m3 float8_e3m4
float8_e8m0fnu"""
NUMBERS = TYPE_NAMES.split()


def aligned(count, offset=0):
    memory = np.zeros(4 * count + 128, np.uint8)
    start = -memory.ctypes.data % 64 + offset
    array = memory[start : start + 4 * count].view(np.float32)
    array[:] = range(count)
    return array


def python(code, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_devices():
    assert jax.devices() == [TENON] and TENON.platform == "tenon"
    assert (jnp.arange(3) + 1).device == TENON
    on_cpu = jax.device_put(jnp.arange(3), CPU) * 2
    assert on_cpu.device == CPU
    assert jax.device_put(on_cpu, TENON).sum() == 6


def test_installing_changes_nothing_until_asked():
    assert python("import jax; print(jax.numpy.ones(2).device.platform)", JAX_PLATFORMS=None) == "cpu"


def test_library_needs_only_the_c_library():
    library = resources.files("jax_plugins.tenon") / "libtenon_pjrt.so"
    lines = subprocess.run(["readelf", "-d", library], capture_output=True, text=True, check=True).stdout.splitlines()
    needed = {line.split("[")[1].split(".so")[0] for line in lines if "(NEEDED)" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} <= {"libc", "libm", "libdl", "libpthread"}


@pytest.mark.parametrize("isa", [None, "baseline"])
def test_runs_with_no_compiler(isa):
    code = "import jax; print(jax.lax.fori_loop(0, 5, lambda i, x: x + i, 0))"
    assert python(code, PATH="", TENON_ISA=isa) == "10"


@pytest.mark.parametrize("name", [*NUMBERS, "int4", "uint4", "bool_"])
def test_types(name):
    host = np.array([1, 2, 4]).astype(getattr(jnp, name))
    with jax.enable_x64():
        result = jax.jit(lambda x: lax.rev(x, [0]))(host)
    assert result.dtype == host.dtype
    assert_array_equal(np.asarray(result), host[::-1])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x.transpose(1, 2, 0),
        lambda x: x[::-1, 1:, ::2],
        lambda x: x[:, 1:],
        lambda x: x[:, :0],
        lambda x: np.broadcast_to(x[:, :1], (2, 5, 4)),
        lambda x: x[1, 1, 1, ...],
    ],
)
def test_strided_arguments(view):
    host = view(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
    assert_array_equal(jax.jit(lambda x: x + 1)(host), host + 1)


def test_numpy_shares_memory_as_on_the_cpu():
    host = aligned(1000)
    x = jax.device_put(host)
    assert x.unsafe_buffer_pointer() == host.ctypes.data
    assert_array_equal(jnp.asarray(host, copy=False), host)
    y = x + 1
    assert np.asarray(y).ctypes.data == y.unsafe_buffer_pointer()
    reused = aligned(1000, offset=16)
    copy = jax.device_put(reused)
    reused[:] = 0
    assert copy[999] == 999


def test_a_shared_array_is_given_back():
    host = aligned(1000)
    memory, x = weakref.ref(host.base), jax.device_put(host)
    del host
    assert memory() is not None
    del x
    jnp.ones(2).block_until_ready()
    gc.collect()
    assert memory() is None


def test_a_view_outlives_its_array():
    x = jnp.arange(100_000.0)
    view = np.asarray(x)
    x.delete()
    assert jnp.zeros(100_000).sum() == 0
    assert view[-1] == 99_999
    with pytest.raises(RuntimeError, match="deleted"):
        x + 1


@pytest.mark.parametrize("name", [*NUMBERS, "bool_"])
def test_dlpack_round_trip(name):
    with jax.enable_x64():
        x = jnp.asarray(np.array([[1, 2], [4, 8]]).astype(getattr(jnp, name)))
        y = jnp.from_dlpack(x)
    assert (y.device, y.dtype, y.unsafe_buffer_pointer()) == (TENON, x.dtype, x.unsafe_buffer_pointer())
    assert_array_equal(np.asarray(y), np.asarray(x))


def test_dlpack_with_numpy():
    host = aligned(12, offset=4).reshape(3, 4)
    x = jnp.from_dlpack(host)
    assert (x.device, x.unsafe_buffer_pointer()) == (TENON, host.ctypes.data)
    assert np.from_dlpack(x).ctypes.data == host.ctypes.data
    assert jnp.from_dlpack(host, copy=True).unsafe_buffer_pointer() != host.ctypes.data
    assert jnp.from_dlpack(host, device=CPU).device == CPU
    assert_array_equal(jnp.from_dlpack(host.T) + 1, host.T + 1)


def test_donation_is_in_place():
    update = jax.jit(lambda x: x.at[0].add(1), donate_argnums=0)
    x = jnp.zeros(10_000)
    address, y = x.unsafe_buffer_pointer(), update(update(x))
    assert x.is_deleted() and y.unsafe_buffer_pointer() == address
    assert_array_equal(y[:2], [2, 0])
    assert update.lower(y).compile().memory_analysis().alias_size_in_bytes == 40_000


def test_donation_spares_memory_that_others_see():
    update = jax.jit(lambda x, y: x + y, donate_argnums=0)
    host, viewed, twice = aligned(10_000), jnp.arange(10_000.0), jnp.arange(10_000.0)
    view = np.asarray(viewed)
    assert update(jax.device_put(host), 1.0)[5] == update(viewed, 1.0)[5] == 6
    assert host[5] == view[5] == 5
    assert update(twice, twice)[5] == 10


def test_linear_algebra():
    a = np.random.default_rng(0).standard_normal((5, 5), np.float32)
    square = a @ a.T + np.eye(5, dtype=np.float32)
    assert_allclose(jnp.linalg.eigvalsh(square), np.linalg.eigvalsh(square), rtol=1e-4)
    assert_allclose(jnp.linalg.svd(a)[1], np.linalg.svd(a)[1], rtol=1e-4)
    assert_allclose(np.sort_complex(jnp.linalg.eigvals(a)), np.sort_complex(np.linalg.eigvals(a)), rtol=1e-4)
    assert_allclose(jnp.linalg.solve(square, a), np.linalg.solve(square, a), atol=1e-4)
    assert_allclose(jnp.linalg.cholesky(square), np.linalg.cholesky(square), atol=1e-4)


def test_special_functions_and_sparse_products():
    x = np.float32([-0.9, 0.1, 0.5])
    results = jax.jit(lambda x: [lax.atan(x), lax.erfc(x), lax.erf_inv(x), lax.erf_inv(x[:2])])(x)
    for result, expected in zip(results, [np.arctan(x), erfc(x), erfinv(x), erfinv(x[:2])], strict=True):
        assert_allclose(result, expected, rtol=1e-6)
    assert_allclose(sparse.BCSR.fromdense(jnp.diag(x)) @ x, x * x)


def test_random_numbers_are_the_cpus():
    with jax.default_device(CPU):
        expected = jax.random.bits(jax.random.key(1), (9,))
    assert_array_equal(jax.random.bits(jax.random.key(1), (9,)), np.asarray(expected))


def test_lowering_is_the_cpus():
    assert jax.jit(lambda: lax.platform_dependent(cpu=lambda: 1, tpu=lambda: 2))() == 1
    exported = jax.export.export(jax.jit(lambda x: x * 2))(jnp.ones(2))
    assert exported.platforms == ("cpu",)
    assert_array_equal(exported.call(jnp.ones(2)), [2, 2])


def test_callbacks_run_in_order(capsys):
    seen = []

    def body(i, x):
        jax.debug.print("turn {}", i, ordered=True)
        io_callback(lambda x: seen.append(x), None, x, ordered=True)
        return jax.pure_callback(lambda x: np.asarray(x) * 2, jax.typeof(x), x)

    assert_array_equal(lax.fori_loop(0, 3, body, jnp.array([1, 3])), [8, 24])
    jax.effects_barrier()
    assert capsys.readouterr().out == "turn 0\nturn 1\nturn 2\n"
    assert_array_equal(seen, [[1, 3], [2, 6], [4, 12]])


def test_a_callback_may_call_tenon():
    def inner(x):
        return jnp.cumsum(jax.device_put(x, TENON))

    assert_array_equal(jax.jit(lambda x: jax.pure_callback(inner, jax.typeof(x), x))(jnp.ones(3)), [1, 2, 3])


def test_a_callback_that_fails_gives_its_whole_message():
    def fail(x):
        raise KeyError("x" * 5000 + "the end")

    call = jax.jit(lambda x: jax.pure_callback(fail, jax.typeof(x), x))
    with pytest.raises(jax.errors.JaxRuntimeError, match="KeyError: 'x+the end'"):
        call(1.0).block_until_ready()


def test_a_callback_goes_with_its_function():
    class Payload:
        def __call__(self, x):
            return x

    payload = Payload()
    alive = weakref.ref(payload)
    assert jax.jit(lambda x, f=payload: jax.pure_callback(f, jax.typeof(x), x))(1.0) == 1
    del payload
    jax.clear_caches()
    gc.collect()
    assert alive() is None


def test_checkify():
    error, _ = jax.jit(checkify.checkify(lambda x: x[7], errors=checkify.index_checks))(jnp.ones(2))
    assert "out-of-bounds" in error.get()


def spin(x):
    return lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x)


def test_ctrl_c_stops_a_loop():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts out ignoring it
    endless = jax.jit(spin)
    for _ in range(2):  # JAX makes the second call another way
        assert endless(0.0) == 0
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            endless(1.0)


def test_a_handler_that_does_not_raise_lets_the_loop_go_on():
    signals = []

    def handle(*_):
        signals.append(None)
        if len(signals) == 2:
            raise TimeoutError

    endless = jax.jit(spin).lower(1.0).compile()
    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        with pytest.raises(TimeoutError):
            endless(1.0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_threads():
    shared = jnp.arange(50_000.0)
    step = jax.jit(lambda total, x: total + x, donate_argnums=0)

    def work(turns):
        total = jnp.zeros(50_000)
        for _ in range(turns):
            total = step(total, shared)
        return jax.pure_callback(lambda x: x, jax.typeof(total[1]), total[1]) + jnp.ones(turns).sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40, 48))) == [2 * turns for turns in range(40, 48)]


def test_memory_kinds():
    pinned = jnp.ones(2).sharding.with_memory_kind("pinned_host")
    x = jax.jit(lambda x: x + 1, out_shardings=pinned)(jnp.ones(2))
    assert x.sharding.memory_kind == "pinned_host"
    assert_array_equal(x, [2, 2])


def test_serialised_executable():
    compiled = jax.jit(lambda x: x * 3).lower(jnp.ones(2)).compile()
    loaded = serialize_executable.deserialize_and_load(
        *pickle.loads(pickle.dumps(serialize_executable.serialize(compiled)))
    )
    assert_array_equal(loaded(jnp.ones(2)), [3, 3])


def test_compilation_cache_settings_do_no_harm(tmp_path):
    code = """import jax
for device in jax.devices("cpu")[0], jax.devices()[0]:
    print(jax.jit(lambda x: x * 3)(jax.device_put(2, device)))"""
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert python(code, **settings) == python(code, **settings) == "6\n6"


@pytest.mark.parametrize(
    ("attempt", "name"),
    [
        (lambda: jax.device_put(np.zeros(2, jnp.int2)), "int2"),
        (lambda: jax.ffi.ffi_call("absent", jax.typeof(1.0))(1.0), "absent"),
        (lambda: jnp.zeros((1,) * 33), "32"),
        (lambda: jnp.ones((2**25, 2**25)), "memory"),
    ],
)
def test_what_cannot_be_done_is_named(attempt, name):
    with pytest.raises(jax.errors.JaxRuntimeError, match=name):
        attempt()


def test_calls_leak_nothing():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    host, call = aligned(8), jax.jit(lambda x, y: x + y)
    x, sizes = jnp.zeros(8), []
    for _ in range(2):
        for _ in range(40_000):
            x = call(x, host)
            np.asarray(x)
        sizes.append(resident())
    assert sizes[1] - sizes[0] < 8 * 40_000


@pytest.mark.parametrize("first", ["", "jax.devices()"])
def test_a_library_that_checks_the_platform_sees_a_cpu(tmp_path, first):
    folder = tmp_path / "mujoco" / "mjx" / "_src"
    folder.mkdir(parents=True)
    (tmp_path / "mujoco" / "__init__.py").touch()
    (folder / "io.py").write_text("def _resolve_impl(device): return device.platform")
    program = f"import sys, jax; sys.path.insert(0, {str(tmp_path)!r})\n{first}\nfrom mujoco.mjx._src import io\n"
    assert (
        python(program + "device = jax.devices()[0]; print(device.platform, io._resolve_impl(device))") == "tenon cpu"
    )
