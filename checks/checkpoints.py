"""Checks that TensorFlow, NumPy and safetensors read what Tenon writes, and the reverse, bit for bit.

Run it with `make check-checkpoints`. FIXTURES may name a folder of cases, each a folder with a TensorFlow checkpoint
and its tensors in expected.safetensors and expected.NAME.npy.
"""

import argparse
import ctypes
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import tensorflow as tf

from examples.bindings import Handle, Ints, Tenon

Tensors = dict[str, Any]
Ranges = tuple[slice, ...]
Slices = list[tuple[str, Ranges]]
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128"
SAFETENSORS_TYPES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 C64"
DTYPE_OF_CODE = dict(zip(SAFETENSORS_TYPES.split(), TYPES.split(), strict=False))
DTYPE_OF_CODE |= {"F8_E5M2": "float8_e5m2", "F8_E4M3": "float8_e4m3fn"}
TINY_TYPES = "int4 uint4 float8_e5m2 float8_e4m3fn"
TN_FILE_TENSORFLOW = 5
UNSLICED = ("uint16", "uint32", "uint64", "float16")  # TensorFlow cannot join slices of these


class SaveOptions(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("format", ctypes.c_int))


def samples() -> Tensors:
    """Random bits, so NaNs with payloads too, in every type; and enough long names to fill several index blocks."""
    generator = np.random.default_rng(0)
    tensors = {}
    for name in TYPES.split():
        for shape in [(), (7,), (2, 0, 3), (3, 1, 5), (300, 301)]:
            size = np.dtype(name).itemsize * int(np.prod(shape))
            bits = generator.integers(0, 2 if name == "bool" else 256, size, dtype=np.uint8)
            tensors[f"{name}/größe {shape}"] = bits.view(name).reshape(shape)
    return tensors | {f"{i:0300}": np.array(i, "int16") for i in range(2000)}


def require_same(actual: Tensors, expected: Tensors) -> None:
    if actual.keys() != expected.keys():
        raise AssertionError(f"these names differ: {sorted(actual.keys() ^ expected.keys())[:5]}")
    for name, wanted in expected.items():
        got = np.asarray(actual[name])
        if (got.dtype, got.shape, got.tobytes()) != (wanted.dtype, wanted.shape, wanted.tobytes()):
            raise AssertionError(f"{name} differs")


def without_complex128(tensors: Tensors) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if tensor.dtype != np.complex128}


def read_npz(path: Path) -> Tensors:
    with np.load(path) as file:
        arrays = {name: file[name] for name in file.files if name != "__metadata__.json"}
    return {name: array.view(ml_dtypes.bfloat16) if array.dtype == "V2" else array for name, array in arrays.items()}


def as_numpy_loads(tensors: Tensors) -> Tensors:
    return {name: t.view("V1") if t.dtype.name in TINY_TYPES.split() else t for name, t in tensors.items()}


def read_safetensors(path: Path, skip_unknown: bool = False) -> Tensors:
    deserialize: Any = safetensors.deserialize
    return {
        name: np.frombuffer(tensor["data"], DTYPE_OF_CODE[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in deserialize(path.read_bytes())
        if not skip_unknown or tensor["dtype"] in DTYPE_OF_CODE
    }


def require_tensorflow_reads(path: Path, expected: Tensors) -> None:
    reader = tf.train.load_checkpoint(str(path))
    require_same({name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}, expected)
    restored = tf.raw_ops.RestoreV2(
        prefix=tf.train.latest_checkpoint(str(path)) if path.is_dir() else str(path),
        tensor_names=list(expected),
        shape_and_slices=[""] * len(expected),
        dtypes=[tf.as_dtype(tensor.dtype) for tensor in expected.values()],
    )
    require_same({name: tensor.numpy() for name, tensor in zip(expected, restored, strict=True)}, expected)


def slice_text(shape: tuple[int, ...], ranges: Ranges) -> str:
    """An entry of shape_and_slices."""
    extents = ["-" if cut.stop is None else f"{cut.start or 0},{cut.stop - (cut.start or 0)}" for cut in ranges]
    return " ".join([*map(str, shape), ":".join(extents)])


class Checks:
    def __init__(self, build: Path, folder: Path) -> None:
        self.program, self.folder, self.tensors = build / "tenon", folder, samples()
        self.tenon = Tenon(str(build / "libtenon.so"))
        self.source, self.narrow_source = folder / "source.npz", folder / "narrow.npz"
        np.savez(self.source, **self.tensors)
        np.savez_compressed(self.narrow_source, **without_complex128(self.tensors))

    def convert(self, source: Path, name: str, *options: str) -> Path:
        done = subprocess.run([self.program, "convert", source, f"{self.folder}/{name}", *options], capture_output=True)
        if done.returncode:
            raise AssertionError(done.stderr.decode())
        return self.folder / name

    def tensorflow_reads_ours(self) -> None:
        for name in ["new", "new", "folder/"]:
            require_tensorflow_reads(self.convert(self.source, name), self.tensors)
        name = "float32/größe (300, 301)"
        (part,) = tf.raw_ops.RestoreV2(
            prefix=f"{self.folder}/new", tensor_names=[name], shape_and_slices=["300 301 5,2:-"], dtypes=[tf.float32]
        )
        require_same({name: part.numpy()}, {name: self.tensors[name][5:7]})

    def tensorflow_reads_a_half_replaced_one(self) -> None:
        """A folder in the way of the hard link stops the save in the state that a kill can leave."""
        self.convert(self.narrow_source, "half")
        (self.folder / "half.data-00000-of-00001.partial").mkdir()
        require_tensorflow_reads(self.convert(self.source, "half"), self.tensors)
        (self.folder / "half.data-00000-of-00002").stat()

    def tensorflow_manages_our_steps(self) -> None:
        folder, options = self.folder / "steps", SaveOptions(ctypes.sizeof(SaveOptions), TN_FILE_TENSORFLOW)
        for step in range(8, 12):
            arguments = ctypes.c_int64(step), self.tenon.value({"in": [self.tenon.vector(step)]}), 2
            self.tenon.check(self.tenon.library.tn_save_step_with(bytes(folder), *arguments, ctypes.byref(options)))
        kept = list(tf.train.get_checkpoint_state(str(folder)).all_model_checkpoint_paths)
        if kept != [f"{folder}/ckpt-10", f"{folder}/ckpt-11"]:
            raise AssertionError(f"TensorFlow lists {kept}")
        require_tensorflow_reads(folder, {"in/0": np.array([11], "float32")})

    def we_read_tensorflows(self) -> None:
        names, prefix = list(self.tensors), self.folder / "theirs"
        tensors = [tf.constant(tensor) for tensor in self.tensors.values()]
        tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors)
        require_same(read_npz(self.convert(prefix, "theirs.npz")), self.tensors)

    def our_save(self, prefix: str, slices: Slices) -> None:
        source = self.tenon.make("tn_checkpoint_open", bytes(self.source), 0)
        parts = [self.our_slice(source, name, ranges) for name, ranges in slices]
        self.tenon("SaveV2", self.tenon.value(prefix), *map(self.tenon.value, self.operands(slices)), *parts)

    def our_slice(self, source: Handle, name: str, ranges: Ranges) -> Handle:
        bounds = [cut.indices(size) for cut, size in zip(ranges, self.tensors[name].shape, strict=True)]
        starts, limits = (Ints(len(bounds), (ctypes.c_int64 * len(bounds))(*(b[i] for b in bounds))) for i in (0, 1))
        return self.tenon.make("tn_checkpoint_read_slice", source, name.encode(), starts, limits)

    def our_merge(self, prefixes: list[str], destination: str) -> None:
        self.tenon("MergeV2Checkpoints", self.tenon.value(prefixes), self.tenon.value(destination))

    def our_restore(self, prefix: str, slices: Slices) -> list[Any]:
        parts = self.tenon("RestoreV2", self.tenon.value(prefix), *map(self.tenon.value, self.operands(slices)))
        path = self.folder / "restored.npz"
        self.tenon.check(self.tenon.library.tn_save(bytes(path), self.tenon.value(parts)))
        restored = read_npz(path)
        return [restored[str(i)] for i in range(len(parts))]

    def their_save(self, prefix: str, slices: Slices) -> None:
        names, texts = self.operands(slices)
        parts = [tf.constant(self.tensors[name][ranges]) for name, ranges in slices]
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=texts, tensors=parts)

    def their_merge(self, prefixes: list[str], destination: str) -> None:
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix=destination)

    def their_restore(self, prefix: str, slices: Slices) -> list[Any]:
        names, texts = self.operands(slices)
        dtypes = [tf.as_dtype(self.tensors[name].dtype) for name in names]
        parts = tf.raw_ops.RestoreV2(prefix=prefix, tensor_names=names, shape_and_slices=texts, dtypes=dtypes)
        return [part.numpy() for part in parts]

    def operands(self, slices: Slices) -> tuple[list[str], list[str]]:
        return [name for name, _ in slices], [slice_text(self.tensors[name].shape, ranges) for name, ranges in slices]

    def slices_cross_in_every_direction(self) -> None:
        """Either library saves three parts, either merges them, and both restore slices that straddle the parts."""
        large = [name for name in self.tensors if name.endswith("(300, 301)") and not name.startswith(UNSLICED)]
        everything, small = np.s_[:, :], "float32/größe (3, 1, 5)"
        parts: list[Slices] = [
            [(name, np.s_[:64, :]) for name in large] + [(small, np.s_[0:3, :, :])],
            [(name, cut) for name in large for cut in (np.s_[64:300, 0:1], np.s_[64:300, 200:301])],
            [(name, np.s_[64:300, 1:200]) for name in large] + [("int64/größe ()", ())],
        ]
        cuts = everything, np.s_[60:70, :], np.s_[63:299, 199:201]
        wanted: Slices = [(name, cut) for name in large for cut in cuts]
        wanted += [(small, np.s_[1:2, :, 2:4]), ("int64/größe ()", ())]
        expected = {str(i): self.tensors[name][ranges] for i, (name, ranges) in enumerate(wanted)}
        prefixes, merged = [f"{self.folder}/parts/{i}" for i in range(len(parts))], f"{self.folder}/merged"
        for save, merge in itertools.product((self.our_save, self.their_save), (self.our_merge, self.their_merge)):
            for prefix, slices in zip(prefixes, parts, strict=True):
                save(prefix, slices)
            merge(prefixes, merged)
            for restore in (self.our_restore, self.their_restore):
                require_same({str(i): part for i, part in enumerate(restore(merged, wanted))}, expected)

    def numpy_reads_ours(self) -> None:
        require_same(read_npz(self.convert(self.source, "stored.npz")), self.tensors)
        require_same(read_npz(self.convert(self.source, "deflated.npz", "--compress")), self.tensors)
        for name in [name for name in self.tensors if name.startswith(("bool", "complex128"))]:
            require_same(
                {name: np.load(self.convert(self.source, "one.npy", "--tensor", name))}, {name: self.tensors[name]}
            )

    def safetensors_reads_ours(self) -> None:
        expected = without_complex128(self.tensors)
        require_same(read_safetensors(self.convert(self.narrow_source, "one.safetensors")), expected)
        index = self.convert(self.narrow_source, "model.safetensors.index.json", "--shard-mb", "1")
        weight_map = json.loads(index.read_text())["weight_map"]
        shards = {name: read_safetensors(self.folder / name) for name in set(weight_map.values())}
        require_same({name: shards[shard][name] for name, shard in weight_map.items()}, expected)

    def numpy_shares_memory_through_dlpack(self) -> None:
        python, tenon = ctypes.pythonapi, self.tenon
        python.PyCapsule_GetPointer.restype, python.PyCapsule_New.restype = ctypes.c_void_p, ctypes.py_object
        borrowed_name, used_name = b"dltensor", b"used_dltensor"

        class Lender:
            def __init__(self, tensor: Handle) -> None:
                self.managed = ctypes.c_void_p()
                tenon.check(tenon.library.tn_to_dlpack(tensor, ctypes.byref(self.managed)))

            def __dlpack__(self, **_: Any) -> Any:
                return python.PyCapsule_New(self.managed, borrowed_name, None)

        for dtype in TYPES.replace("bfloat16", "").split():
            whole = self.tensors[f"{dtype}/größe (300, 301)"]
            for array in [whole, whole.T[::-2]]:
                capsule = ctypes.py_object(array.__dlpack__())
                tensor = tenon.make(
                    "tn_from_dlpack", ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, borrowed_name))
                )
                python.PyCapsule_SetName(capsule, used_name)
                del capsule
                back = np.from_dlpack(Lender(tensor))
                tenon.library.tn_release(tensor)
                require_same({dtype: back}, {dtype: array})
                if np.shares_memory(back, whole) != (array is whole):
                    raise AssertionError(f"{dtype} was copied")

    def numpy_shares_read_only_memory_through_dlpack(self) -> None:
        python, tenon = ctypes.pythonapi, self.tenon
        python.PyCapsule_GetPointer.restype, python.PyCapsule_New.restype = ctypes.c_void_p, ctypes.py_object
        borrowed_name, used_name = b"dltensor_versioned", b"used_dltensor_versioned"

        class Lender:
            def __init__(self, tensor: Handle) -> None:
                self.managed = ctypes.c_void_p()
                tenon.check(tenon.library.tn_to_dlpack_versioned(tensor, ctypes.byref(self.managed)))

            def __dlpack__(self, **_: Any) -> Any:
                return python.PyCapsule_New(self.managed, borrowed_name, None)

        for dtype in TYPES.replace("bfloat16", "").split():
            whole = self.tensors[f"{dtype}/größe (300, 301)"].view()
            whole.flags.writeable = False
            for array in [whole, np.broadcast_to(whole[:, :1], whole.shape)]:
                references = sys.getrefcount(array)
                capsule = ctypes.py_object(array.__dlpack__(max_version=(1, 0)))
                managed = ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, borrowed_name))
                tensor = tenon.make("tn_from_dlpack_versioned", managed)
                python.PyCapsule_SetName(capsule, used_name)
                back = np.from_dlpack(Lender(tensor))
                tenon.library.tn_release(tensor)
                require_same({dtype: back}, {dtype: array})
                if back.flags.writeable or np.shares_memory(back, whole) != (array is whole):
                    raise AssertionError(f"{dtype} was copied, or can be written")
                del back, capsule
                if sys.getrefcount(array) != references:
                    raise AssertionError(f"{dtype} was not given back")

    def tiny_types_keep_their_bytes(self) -> None:
        codes = np.arange(256, dtype=np.uint8)
        tensors = {name: (codes % 16 if "int" in name else codes).view(name) for name in TINY_TYPES.split()}
        theirs = self.folder / "tiny"
        tf.raw_ops.SaveV2(
            prefix=str(theirs),
            tensor_names=list(tensors),
            shape_and_slices=[""] * len(tensors),
            tensors=[tf.constant(tensor) for tensor in tensors.values()],
        )
        archive = self.convert(theirs, "tiny.npz")
        require_same(read_npz(archive), as_numpy_loads(tensors))
        converted = self.convert(archive, "tiny.safetensors")
        require_same(read_safetensors(converted), {n: t.view("u1") if "int" in n else t for n, t in tensors.items()})
        require_tensorflow_reads(self.convert(converted, "tiny_again"), tensors)

    def fixture(self, case: Path) -> None:
        expected = read_safetensors(case / "expected.safetensors", skip_unknown=True)
        for path in case.glob("expected.*.npy"):
            name = path.name.removeprefix("expected.").removesuffix(".npy")
            expected[name] = np.load(path).astype(name) if name in TINY_TYPES.split() else np.load(path)
        source = case / "ckpt" if (case / "ckpt.index").exists() else case
        require_same(read_npz(self.convert(source, "fixture.npz")), as_numpy_loads(expected))
        require_tensorflow_reads(self.convert(source, "fixture"), expected)
        for path in case.glob("expected.*.safetensors"):
            prefix = case / path.name.removeprefix("expected.").removesuffix(".safetensors")
            require_same(read_npz(self.convert(prefix, "fixture.npz")), read_safetensors(path))


def passes(name: str, check: Callable[..., None], *arguments: Path) -> bool:
    try:
        check(*arguments)
    except Exception as error:
        print(f"FAIL {name}: {error!r}")
        return False
    print(f"ok   {name}")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("fixtures", type=Path, nargs="?")
    arguments = parser.parse_args()
    print(f"tensorflow {tf.__version__}, numpy {np.__version__}, safetensors {safetensors.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(arguments.build.resolve(), Path(folder))
        every = [
            checks.tensorflow_reads_ours,
            checks.tensorflow_reads_a_half_replaced_one,
            checks.tensorflow_manages_our_steps,
            checks.we_read_tensorflows,
            checks.slices_cross_in_every_direction,
            checks.numpy_reads_ours,
            checks.safetensors_reads_ours,
            checks.tiny_types_keep_their_bytes,
            checks.numpy_shares_memory_through_dlpack,
            checks.numpy_shares_read_only_memory_through_dlpack,
        ]
        results = [passes(check.__name__.replace("_", " "), check) for check in every]
        cases = sorted(path for path in arguments.fixtures.iterdir() if path.is_dir()) if arguments.fixtures else []
        results += [passes(f"fixture {case.name}", checks.fixture, case) for case in cases]
    print(f"{sum(results)} of {len(results)} passed")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
