"""The stand-in's arrays, ufuncs and functions: NumPy's results, under CuPy's rules."""

import inspect
import operator
from functools import cache
from types import SimpleNamespace

import cupy as real
import numpy as np

from . import compiled
from .card import Device, card

SCALARS = (bool, int, float, np.generic)
ON_HOST = {"broadcast_shapes", "issubdtype", "iinfo", "finfo", "result_type", "isdtype", "can_cast"}
NO_LAUNCH = {
    *("reshape", "ravel", "view", "transpose", "swapaxes", "moveaxis", "matrix_transpose", "squeeze"),
    *("broadcast_to", "broadcast_arrays", "expand_dims", "flip", "diagonal", "empty", "empty_like"),
}
WAITING = {"nonzero", "flatnonzero", "unique"}
FORBIDDEN = {"bincount": "its workspace is hundreds of times the size of its result"}


def bare(value, host_allowed=False):
    """The NumPy arrays behind an argument, which must be on the current device."""
    if isinstance(value, ndarray):
        if value.device != Device():
            raise ValueError(f"an array of device {value.device.id} is used while device {Device().id} is current")
        return value.host
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError(f"Unsupported type {type(value)}")
    return type(value)(bare(item, host_allowed) for item in value) if type(value) in (tuple, list) else value


def wrap(value, order=None, device=None):
    if isinstance(value, tuple | list):
        return tuple(wrap(item, order) for item in value)
    if not isinstance(value, np.ndarray | np.generic | int | float):
        return value
    value = np.asarray(value, order=order)
    assert value.dtype.kind in "biuf", value.dtype
    card.hold(value.base if isinstance(value.base, np.ndarray) else value)
    return ndarray(value, device or Device())


def ufunc(name):
    theirs = real._sorting.search._where_ufunc if name == "where" else getattr(real, name)

    def call(*args, **options):
        assert set(options) <= {"out", "dtype", "casting"}, options
        for arg in args:
            if not isinstance(arg, (ndarray, *SCALARS)):
                raise TypeError(f"Unsupported type {type(arg)}")
        card.operations[name] += 1
        with np.errstate(all="ignore"):
            found = getattr(np, name)(*bare(args), **{key: bare(value) for key, value in options.items()})
        compiled.elementwise(name, *bare(args), np.asarray(found[0] if type(found) is tuple else found))
        if not options and isinstance(theirs, real.ufunc):
            _check_loop(name, theirs, args, (found[0] if type(found) is tuple else found).dtype)
        return options["out"] if "out" in options else wrap(found, "C")

    return call


def _check_loop(name, theirs, args, dtype):
    dtypes = [np.dtype(getattr(arg, "dtype", type(arg))) for arg in args]
    dtypes[0] = np.dtype(bool) if name == "where" else dtypes[0]
    weak = tuple(type(arg) in (int, float) and type(arg) for arg in args)
    loop = theirs._ops._guess_routine_from_in_types(tuple(dtypes), weak if any(weak) else None)
    assert loop is not None, f"CuPy has no {name} for {dtypes}"
    assert not loop.error_func, f"CuPy refuses {name} for {dtypes}"
    assert np.dtype(loop.out_types[0]) == dtype, f"CuPy's {name} of {dtypes} gives {loop.out_types}, not {dtype}"
    for arg, kind in zip(args, loop.in_types):
        if type(arg) is int and np.dtype(kind).kind in "iu":
            assert np.iinfo(kind).min <= arg <= np.iinfo(kind).max, f"{arg} overflows {kind} in {name}"


@cache
def _signature(function):
    try:
        return inspect.signature(function)
    except ValueError:
        return inspect.signature(lambda *args, **options: None)


def function(name, theirs, ours):
    def call(*args, **options):
        _signature(theirs).bind(*args, **options)
        assert name not in FORBIDDEN, f"cupy.{name}: {FORBIDDEN[name]}"
        if name in ON_HOST:
            return ours(*args, **options)
        if name in ("asarray", "array"):
            return _convert(ours, *args, **options)
        if name == "solve":
            assert args[0].shape[:-1] == args[1].shape[:-1], "CuPy's solve does not broadcast"
        with np.errstate(all="ignore"):
            found = ours(*bare(args), **{key: bare(value) for key, value in options.items()})
        copied = isinstance(found, np.ndarray) and found.size and args and isinstance(args[0], ndarray)
        is_view = copied and np.may_share_memory(found, args[0].host) and options.get("out") is None
        copies_if_needed = name in ("reshape", "ravel", "ascontiguousarray")
        if (copied and not is_view) if copies_if_needed else (name not in NO_LAUNCH):
            card.operations["copy" if copies_if_needed else name] += 1
            compiled.call(name, bare(args), options, found)
        card.waits += name in WAITING
        if name in ("empty", "empty_like"):
            found.ravel(order="K").view(np.uint8).fill({"b": 1, "f": 0xFF}.get(found.dtype.kind, 0x55))
        if name in ("sort", "argsort") and not _has_room_to_sort(name, args[0]):
            found = found[..., ::-1]
        if name == "unique" and not _has_room_to_sort("argsort", wrap(args[0].host.flatten())):
            found = tuple(part[::-1] for part in found) if isinstance(found, tuple) else found[::-1]
        return options["out"] if options.get("out") is not None else wrap(found, None if name in NO_LAUNCH else "C")

    return call


def _has_room_to_sort(name, array):
    """CuPy's copies raise when memory runs out. Before 14.1, Thrust's double buffer then gives corrupt data."""
    items = array.size if name == "argsort" or array.ndim == 1 else min(array.size, max(1 << 22, array.shape[-1]))
    beside = 8 * (array.ndim > 1) + 8 * (name == "argsort")
    if not card.has_room(copies := array.nbytes + items * beside):
        raise MemoryError("Out of memory in a sort")
    return card.has_room(copies + items * (array.itemsize + beside))


def _convert(ours, source, *args, blocking=False, **options):
    if isinstance(source, ndarray) and source.device == Device():
        found = ours(source.host, *args, **options)
        card.operations["copy"] += found is not source.host
        if found is not source.host:
            compiled.copy(source.host, found)
        return source if found is source.host else wrap(found)
    found = np.array(ours(getattr(source, "host", source), *args, **options))
    card.uploaded += found.nbytes
    return wrap(found)


class ndarray:
    """A device array. Its data are `host`, which the product must never reach."""

    __array_ufunc__, __hash__, __module__ = None, None, "cupy"

    def __init__(self, host, device):
        self.host, self.device = host, device

    shape, dtype, ndim, size, nbytes, flags, itemsize, strides = (
        property(operator.attrgetter(f"host.{name}"))
        for name in ("shape", "dtype", "ndim", "size", "nbytes", "flags", "itemsize", "strides")
    )
    T = property(lambda self: wrap(self.host.T, device=self.device))
    data = property(lambda self: SimpleNamespace(ptr=bare(self).ctypes.data))
    _index_32_bits = property(lambda self: getattr(self.host.base, "nbytes", self.nbytes) <= 1 << 31)  # as its base

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_function__(self, function, types, args, options):
        raise AssertionError(f"numpy.{function.__name__} was called on a device array")

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def get(self):
        card.waits += 1
        return self.host.copy()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        assert self.ndim == 0
        return int(self.get())

    def __float__(self):
        assert self.ndim == 0
        return float(self.get())

    def _index(self, at):
        """The NumPy index, and whether it copies."""
        parts = at if type(at) is tuple else (at,)
        ends = [end for part in parts if isinstance(part, slice) for end in (part.start, part.stop)]
        assert not any(isinstance(end, ndarray) for end in ends), "a slice ends in a device array"
        card.waits += any(isinstance(part, ndarray) and part.dtype == bool for part in parts)
        return bare(parts, host_allowed=True), any(isinstance(part, ndarray | np.ndarray | list) for part in parts)

    def __getitem__(self, at):
        index, copies = self._index(at)
        if copies:
            card.operations["getitem"] += 1
            compiled.call("getitem", (self.host, *index), {}, None)
            return wrap(bare(self)[index], "C")
        return wrap(self.host[index if Ellipsis in index else (*index, ...)], device=self.device)

    def __setitem__(self, at, value):
        index, scatters = self._index(at)
        card.operations["setitem"] += 1
        if scatters:
            hit = np.arange(self.size).reshape(self.shape)[index]
            assert len(np.unique(hit)) == hit.size, "which of two writes to one place wins is undefined"
            compiled.call("setitem", (self.host, *index), {}, None)
        else:
            compiled.copy(bare(value), self.host[index if Ellipsis in index else (*index, ...)])
        bare(self)[index] = bare(value)

    def astype(self, dtype, order="K", copy=True):
        if self.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            assert np.isfinite(self.host).all(), "NaN or infinity is cast to an integer"
        with np.errstate(all="ignore"):
            found = bare(self).astype(dtype, order, copy=copy)
        card.operations["astype"] += found is not self.host
        if found is not self.host:
            compiled.copy(self.host, found)
        return wrap(found)

    def __matmul__(self, other):
        card.operations["matmul"] += 1
        return wrap(bare(self) @ bare(other), "C")

    def __getattr__(self, name):
        if name.startswith("_") or name in ("sort", "argsort") or not hasattr(real.ndarray, name):
            raise AttributeError(name)
        method = function(name, getattr(real.ndarray, name), getattr(np.ndarray, name))
        return lambda *args, **options: method(self, *args, **options)


BINARY = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide"}
BINARY |= {"mod": "remainder", "pow": "power", "lshift": "left_shift", "rshift": "right_shift"}
BINARY |= {"xor": "bitwise_xor", "and": "bitwise_and", "or": "bitwise_or"}
OTHERS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"}
OTHERS |= {"neg": "negative", "invert": "invert", "abs": "absolute"}
for symbol, apply in {symbol: ufunc(name) for symbol, name in (BINARY | OTHERS).items()}.items():
    setattr(ndarray, f"__{symbol}__", apply)
    if symbol in BINARY:
        setattr(ndarray, f"__r{symbol}__", lambda a, b, apply=apply: apply(b, a))
        setattr(ndarray, f"__i{symbol}__", lambda a, b, apply=apply: apply(a, b, out=a))
