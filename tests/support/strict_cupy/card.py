"""The stand-in's devices and memory, and its counts."""

import threading
import weakref
from collections import Counter

GIGABYTE = 1 << 30


class Card:
    """What the stand-in has been asked to do. `reset` starts the counts again."""

    def __init__(self):
        self.present, self.size = False, 15 * GIGABYTE
        self.multiprocessors = 40
        self.used = self.pooled = 0
        self._owners, self._lock = set(), threading.RLock()
        self.reset()

    def reset(self):
        self.kernels, self.operations, self.waits = Counter(), Counter(), 0
        self.own_kernels = set()
        """The kernels of its own that CuPy would have compiled, as `compiled` names them."""
        self.uploaded, self.peak = 0, self.used
        self.longest_thread, self.largest_launches = 0, Counter()
        """Array accesses: the most by one thread, and by one launch of each kernel."""

    @property
    def largest_launch(self):
        return max(self.largest_launches.values(), default=0)

    @property
    def launches(self):
        return self.kernels.total() + self.operations.total()

    def has_room(self, size):
        """Whether so many more bytes can be had. If so, they count towards the peak."""
        if self.used + size > self.size:
            return False
        self.peak, self.pooled = max(self.peak, self.used + size), max(self.pooled, self.used + size)
        return True

    def hold(self, owner):
        """Count a NumPy array as device memory for as long as it lives."""
        with self._lock:
            if id(owner) not in self._owners:
                if not self.has_room(owner.nbytes):
                    raise MemoryError(f"Out of memory allocating {owner.nbytes:,} bytes")
                self._owners.add(id(owner))
                self.used += owner.nbytes
                weakref.finalize(owner, self._release, id(owner), owner.nbytes)

    def _release(self, key, size):
        with self._lock:
            self._owners.discard(key)
            self.used -= size


card = Card()


class Pool:
    def used_bytes(self):
        return card.used

    def total_bytes(self):
        return card.pooled

    def free_bytes(self):
        return card.pooled - card.used

    def get_limit(self):
        return 0

    def free_all_blocks(self):
        card.pooled = card.used


class Device:
    """As in CuPy, each thread has a current device of its own, which starts as 0."""

    compute_capability, cublas_handle = "75", 1
    _entered = threading.local()

    def __init__(self, device=None):
        if not card.present:
            raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
        self.id = self._stack()[-1] if device is None else getattr(device, "id", device)
        assert self.id in (0, 1)

    def _stack(self):
        return vars(self._entered).setdefault("stack", [0])

    def __enter__(self):
        self._stack().append(self.id)
        return self

    def __exit__(self, *_):
        self._stack().pop()

    def __eq__(self, other):
        return self.id == getattr(other, "id", None)

    @property
    def attributes(self):
        return {"MultiProcessorCount": card.multiprocessors, "SingleToDoublePrecisionPerfRatio": 32}

    @property
    def mem_info(self):
        return card.size - card.pooled, card.size

    def synchronize(self):
        card.waits += 1
