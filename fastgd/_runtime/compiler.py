"""Compiler pipelines that skip Numba's repeated work, built on its private code libraries.

Numba optimises each function on its own, then optimises its module and turns it into machine code,
and does all that again for every function that it is inlined into. Here a kernel is optimised
once, together with its subroutines.

Importing this module fails if Numba no longer has these classes. Its own pipeline is then used.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Passes for closures, ``with`` blocks and array expressions, none of which a kernel has.
_UNNEEDED = ("inline_closure_likes", "with_lifting", "nopython_rewrites")


class _KernelLibrary(JITCodeLibrary):
    """Leaves all optimisation to the passes over the whole module."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _SubroutineLibrary(_KernelLibrary):
    """Holds LLVM code for kernels to link in. It is never optimised or run on its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return _WithoutEnvironments(self._codegen)


class _WithoutEnvironments:
    """A code generator that does not write to machine code, of which a subroutine has none."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class KernelCompiler(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = self.library_class(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # searching the compiler's many objects for cycles would add a tenth
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.auto_parallel.enabled:
            pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _UNNEEDED]
            pipeline.finalize()
        return [pipeline]


class SubroutineCompiler(KernelCompiler):
    library_class = _SubroutineLibrary
