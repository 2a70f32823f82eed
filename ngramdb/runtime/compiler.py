"""Numba's compiler, less the work that our kernels do not need, which is over half of it.

Numba optimises every helper and makes machine code of it, and then does both again in each caller.
Here a helper stays a *fragment* of LLVM code until a kernel is built from it. Other code that uses
Numba in the same process is not affected.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import Any, ClassVar

import numpy as np
from llvmlite import binding as llvm
from numba import types
from numba.core import cgutils, compiler, errors, ir, ir_utils, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import AnalysisPass, FunctionPass, register_pass
from numba.core.registry import CPUDispatcher
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic

from ngramdb.runtime.kernel_cache import KernelCache

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PLAIN_FUNCTIONS = types.Function, types.NumberClass, type(operator.getitem)
_VIEWS = {"getitem", "static_getitem", "getiter", "iternext", "exhaust_iter"}
_NEEDLESS_PASSES = {
    untyped_passes.InlineClosureLikes,  # so a kernel has no comprehension or inner function
    untyped_passes.DeadBranchPrune,  # and both sides of an `if` must have types
    typed_passes.NopythonRewrites,  # which fuses expressions of whole arrays
}


class Helper(CPUDispatcher):
    """A function that only compiled code can call."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        options |= _OPTIONS | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Pipeline)

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """Numba would compile it again for each constant number, which LLVM folds anyway."""
        plain = [a.literal_type if isinstance(a, types.IntegerLiteral) else a for a in args]
        return super().get_call_template(plain, keywords)

    def add_overload(self, result: Any) -> None:
        """Having no address, it goes by its description."""
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])
        self.overloads[result.signature.args] = result._replace(entry_point=result.fndesc)


class Compiled(CPUDispatcher):
    """A function that Python can call. To other kernels it is a `helper`."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        super().__init__(function, targetoptions=options | _OPTIONS, pipeline_class=_Pipeline)
        self._cache = KernelCache(function)

    def __reduce__(self) -> Any:
        """By name, as any function is, so that a worker uses its own and its cache."""
        return self.py_func.__qualname__

    @cached_property
    def helper(self) -> Helper:
        return Helper(self.py_func, **self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.helper)


class _Library(JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        inner = library._linking_libraries if isinstance(library, _Fragment) else []
        self._linking_libraries: list[Any] = list(
            dict.fromkeys([*self._linking_libraries, library, *inner])
        )

    def _optimize_functions(self, module: Any) -> None:
        """They are optimised once, with the whole module."""

    def _optimize_final_module(self) -> None:
        """Level 3 takes longer to compile, and makes no kernel faster."""
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_interleaving = True, False
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _Fragment(_Library):
    def finalize(self) -> None:
        self._finalized = True


class _Flags(compiler.Flags):
    """They are hashed and compared for every operator, which Numba does through 30 properties."""

    def values(self) -> dict[str, Any]:
        return self._values

    def __hash__(self) -> int:
        return 0


class _Typing:
    """Remembers what each call gives. Numba tries every overload, in each round of inference."""

    _known: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords or not isinstance(function, _PLAIN_FUNCTIONS):
            return self._context.resolve_function_type(function, args, keywords)
        key = function, *args
        if key not in self._known:
            self._known[key] = self._context.resolve_function_type(function, args, keywords)
        return self._known[key]


class _Pipeline(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.flags = _Flags(state.flags)
        state.typingctx = _Typing(state.typingctx)
        state.flags.no_compile = state.flags.no_cpython_wrapper
        library = _Fragment if state.flags.no_compile else _Library
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (passes,) = super().define_pipelines()
        passes.passes = [step for step in passes.passes if step[0] not in _NEEDLESS_PASSES]
        passes.add_pass_after(_Shortcuts, untyped_passes.InlineInlinables)
        if library is _Fragment:
            passes.add_pass_after(_Borrowing, typed_passes.IRLegalization)
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=False, analysis_only=True)
class _Borrowing(AnalysisPass):
    """A helper that neither makes an array nor returns one need not count references.

    Each count is an atomic instruction, and whether LLVM removes it is a matter of luck.
    """

    _name = "ngramdb_borrowing"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def is_counted(kind: Any) -> bool:
            return state.targetctx.data_model_manager[kind].contains_nrt_meminfo()

        def makes_array(step: Any, signature: Any) -> bool:
            if not (signature and is_counted(signature.return_type)):
                return False
            return step.op not in _VIEWS or any(map(is_counted, signature.args[1:]))

        if not (
            is_counted(state.return_type) or any(starmap(makes_array, state.calltypes.items()))
        ):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return False


@register_pass(mutates_CFG=False, analysis_only=False)
class _Shortcuts(FunctionPass):
    """Puts a few instructions in place of common functions that Numba compiles from Python."""

    _name = "ngramdb_shortcuts"

    def __init__(self) -> None:  # abstract in Numba
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code, blocks = state.func_ir, state.func_ir.blocks.values()
        assigned = {a.target.name: a for block in blocks for a in block.find_insts(ir.Assign)}
        for call in (call for block in blocks for call in block.find_exprs("call")):
            with suppress(errors.ConstantInferenceError):
                called = code.infer_constant(call.func)
                if shortcut := _SHORTCUTS.get((called, len(call.args))):
                    assigned[call.func.name].value = ir.Global(called.__name__, shortcut, call.loc)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


def _extreme(is_beyond: Callable[[Any, Any], Any]) -> Any:
    def typed(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compare = context.get_function(is_beyond, types.boolean(*signature.args))
            return builder.select(compare(builder, args[::-1]), args[1], args[0])

        both = typing.unify_types(types.unliteral(first), types.unliteral(second))
        return both(both, both), generate

    return intrinsic(typed)


@intrinsic
def _integer(typing: Any, number: Any) -> Any:
    kind = number if isinstance(number, types.Integer) else types.int64
    return kind(number), lambda context, builder, _, args: context.cast(
        builder, *args, number, kind
    )


def _allocation(is_cleared: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        from numba.np import arrayobj  # slow to import, and of no use to a cached kernel

        kind, shape = arrayobj._parse_empty_args(context, builder, signature, args)
        array = arrayobj._empty_nd_impl(context, builder, kind, shape)
        if is_cleared:
            cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
        return array._getvalue()

    def typed(typing: Any, shape: Any, dtype: Any) -> Any:
        return types.Array(parse_dtype(dtype), parse_shape(shape), "C")(shape, dtype), generate

    return intrinsic(typed)


_SHORTCUTS: dict[tuple[Any, int], Any] = {
    (min, 2): _extreme(operator.lt),
    (max, 2): _extreme(operator.gt),
    (int, 1): _integer,
    (np.empty, 2): _allocation(is_cleared=False),
    (np.zeros, 2): _allocation(is_cleared=True),
}
"""By function and number of arguments."""
