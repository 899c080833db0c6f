"""Numba's compiler, without the steps that our kernels do not need. That halves the time of a first run.

A *kernel* is called from Python, and a *routine* from a kernel. Numba would optimise each routine and make machine
code of it, once more for every constant that it is called with, and then do it all again inside each caller. Here a
routine is only translated to LLVM's language, once for each set of types, and the kernel that inlines it is optimised.

Numba has no public interface for any of this, nor for code without reference counts, so pyproject.toml caps its
version. The savings that are given below are of the 16 CPU seconds that the four default measures took to compile.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

UNUSED_PASSES = {
    "FindLiterallyCalls",
    "InlineClosureLikes",
    "InlineInlinables",
    "InlineOverloads",
    "LiteralPropagationSubPipelinePass",
    "LiteralUnroll",
    "MakeFunctionToJitFunction",
    "NopythonRewrites",
    "WithLifting",
}
"""They serve closures, comprehensions, array expressions, `with` blocks and literal types, which no kernel has."""


class _RoutineLibrary(JITCodeLibrary):
    """A routine's code, which is only ever linked into its callers. Saves 4.5 s."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):
    """A kernel's code, which is optimised only once its routines are linked in. Saves 1 s."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _SharedFlags(Flags):
    """Flags that all count as equal. Numba compares them field by field for each operator that it types: 1 s."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SharedFlags)


class Pipeline(CompilerBase):
    """The compiler of kernels and routines."""

    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(step, title) for step, title in manager.passes if step.__name__ not in UNUSED_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Callable) -> Any:
        state = self.state
        state.flags = _SharedFlags(state.flags)
        if state.library is None:
            state.library = _KernelLibrary(state.targetctx.codegen(), function.__name__)
            state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # the compiler's many small objects set off scans of the whole heap: 1 s
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


# Kernels allocate nothing, so they can do without reference counts, which would cost more than their work.
KERNEL_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}
"""For `numba.njit`."""


def register_routine(function: Callable) -> Callable:
    """Let kernels call `function`, with positional arguments, and return it."""

    @cache
    def translated(*arguments: Any) -> Any:
        return _translate(function, arguments)

    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple, keywords: dict) -> Any:
            return None if keywords else translated(*map(_general_type, arguments)).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        routine = translated(*signature.args)
        context.add_linking_libs([routine.library])
        return context.call_internal(builder, routine.fndesc, routine.signature, values)

    return function


def _general_type(argument: Any) -> Any:
    """A constant counts as its type, and an int32 as the int64 in which Numba would compute with it anyway."""
    plain = types.unliteral(argument)
    return types.int64 if plain == types.int32 else plain


def _translate(function: Callable, arguments: tuple) -> Any:
    flags = Flags()
    flags.error_model = "numpy"
    flags.nrt = False
    flags.forceinline = True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    target = cpu_target.target_context
    library = _RoutineLibrary(target.codegen(), function.__name__)
    return compile_extra(cpu_target.typing_context, target, function, arguments, None, flags, {}, library, Pipeline)
