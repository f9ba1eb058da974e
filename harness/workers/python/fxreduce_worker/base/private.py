"""The private names of torch that the worker relies on, and what is lost without each."""

import functools
import importlib
import sys
from typing import NamedTuple


class Names(NamedTuple):
    module: str
    names: str  # Separated by spaces.
    purpose: str
    since: tuple[int, int] = (2, 5)  # The worker does without them in an earlier torch.


_CAPTURE = "capturing graphs"
_SNAPSHOTS = "saving the call that fails"
_PHASES = "telling the phases of a compile apart"
_BUILDS = "sharing built kernels"
_BLAME = "naming the guilty op"
_PARTS = "naming the guilty pass"
_CHECK = "checking CUDA graphs"
_SOURCE = "reducing source"
_REPLAY = "running a graph alone"
_SYMPTOMS = "listing graph breaks and recompiles"

ALL = (
    Names("_dynamo.output_graph", "OutputGraph.call_user_compiler", _CAPTURE),
    Names("_dynamo.convert_frame", "FRAME_COUNTER", _CAPTURE),
    Names("_dynamo.convert_frame", "ConvertFrameAssert", _SNAPSHOTS),
    Names("_dynamo.eval_frame", "_optimize skip_code", _SNAPSHOTS),
    Names("_dynamo.eval_frame", "_optimize_assert", _SNAPSHOTS, (2, 9)),
    Names("_C._dynamo.eval_frame", "set_eval_frame", _SNAPSHOTS),
    Names("_library.custom_ops", "OPDEFS CustomOpDef", _SNAPSHOTS),
    Names("_inductor.compile_fx", "_compile_fx_inner CompiledFxGraph.__call__", _CAPTURE),
    Names("utils._python_dispatch", "_disable_current_modes", _CAPTURE),
    Names("_inductor.utils", "get_donated_idxs", _CAPTURE, (2, 6)),
    Names("_subclasses", "FakeTensor FakeTensorMode", _CAPTURE),
    Names("_inductor.graph", "GraphLowering.run GraphLowering.call_function", _PHASES),
    Names("_inductor.scheduler", "Scheduler.__init__ Scheduler.codegen", _PHASES),
    Names("_inductor.async_compile", "AsyncCompile.__init__ AsyncCompile.triton", _PHASES),
    Names("_inductor.codecache", "AotCodeCompiler.compile", _PHASES),
    Names("_inductor.async_compile", "AsyncCompile.cpp_pybinding AsyncCompile.wait", _BUILDS),
    Names("_inductor.codecache", "CppPythonBindingsCodeCache.load_pybinding_async", _BUILDS),
    Names("_inductor.codecache", "get_lock_dir", _BUILDS),
    Names("_inductor.codecache", "_precompile_header _HEADER_DIR", _BUILDS, (2, 8)),
    Names("_inductor.cpp_builder", "run_compile_cmd get_cpp_compiler _is_clang", _BUILDS),
    Names("_inductor.cpu_vec_isa", "pick_vec_isa valid_vec_isa_list", _BUILDS),
    Names("_inductor.cpu_vec_isa", "VecISA._avx_code VecISA.check_build", _BUILDS),
    Names("_inductor.runtime.runtime_utils", "cache_dir", _BUILDS),
    Names("_dynamo.guards", "profile_guard_manager", "keeping trials quick", (2, 8)),
    Names("_dynamo.symbolic_convert", "get_funcname", "keeping trials quick"),
    Names("_inductor.scheduler", "Scheduler.codegen_extern_call BaseSchedulerNode", _BLAME),
    Names("_inductor.codegen.cpp", "CppScheduling.define_kernel", _BLAME),
    Names("_inductor.codegen.triton", "TritonScheduling.define_kernel", _BLAME),
    Names("_inductor.virtualized", "V", _BLAME),
    Names("_inductor.lowering", "lowerings fallback_handler", _PARTS),
    Names("_inductor.pattern_matcher", "PatternEntry.apply", _PARTS),
    Names("fx.experimental.proxy_tensor", "maybe_handle_decomp", _PARTS),
    Names(
        "fx.passes.graph_transform_observer",
        "GraphTransformObserver.apply_gm_pass GraphTransformObserver.apply_graph_pass",
        _PARTS,
        (2, 6),
    ),
    Names("_inductor.compiler_bisector", "CompilerBisector.disable_subsystem", _PARTS, (2, 6)),
    Names("_inductor.compile_fx", "cudagraphify", _CHECK),
    Names(
        "_inductor.cudagraph_trees",
        "cudagraphify get_manager reset_cudagraph_trees get_obj local MarkStepBox.mark_step_counter"
        " CUDAGraphTreeManager.get_curr_generation CUDAGraphTreeManager.user_invoked_mark_step",
        _CHECK,
    ),
    Names(
        "_dynamo.backends.cudagraphs",
        "check_multiple_devices_or_any_cpu_nodes get_device_index",
        _CHECK,
    ),
    Names("_dynamo.variables", "TensorVariable VariableTracker", _CHECK),
    Names("cuda", "_lazy_init _tls", _SOURCE),
    Names(
        "_dynamo.symbolic_convert",
        "InstructionTranslatorBase.starts_line InstructionTranslatorBase.run",
        _SOURCE,
    ),
    Names("_dynamo.convert_frame", "CatchErrorsWrapper", _SOURCE),
    Names("_dynamo.utils", "counters", _SOURCE),
    Names("_dynamo.utils", "guard_failures compilation_time_metrics", _SYMPTOMS),
    Names("_dynamo.output_graph", "OutputGraph.compile_subgraph", _SYMPTOMS),
    Names("_dynamo.exc", "Unsupported UserError", _SYMPTOMS),
    Names("_inductor.codecache", "FxGraphCache._get_tmp_dir", _SOURCE),
    Names("_functorch._aot_autograd.autograd_cache", "AOTAutogradCache._get_tmp_dir", _SOURCE),
    Names("utils.data.dataloader", "DataLoader._get_iterator", _SOURCE),
    Names("_inductor.compile_fx", "compile_fx_inner", _REPLAY),
    Names("_guards", "TracingContext detect_fake_mode tracing", _REPLAY),
    Names("_dynamo.source", "LocalSource", _REPLAY),
    Names("utils._pytree", "tree_leaves tree_map", _REPLAY),
)


def _has(module: str, name: str) -> bool:
    try:
        functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (AttributeError, ImportError):
        return False
    return True


def check(only_imported: bool, just_run: str = "") -> tuple[int, list[str]]:
    """How many names this torch should have, and those that it lacks, each with its purpose."""
    version = tuple(int(part) for part in sys.modules["torch"].__version__.split(".")[:2])

    def is_ready(module: str) -> bool:
        spec = getattr(sys.modules.get(module), "__spec__", None)
        return module == just_run or bool(spec and not getattr(spec, "_initializing", False))

    wanted = [
        (f"torch.{row.module}", name, row.purpose)
        for row in ALL
        for name in row.names.split()
        if version >= row.since and (not only_imported or is_ready(f"torch.{row.module}"))
    ]
    return len(wanted), [
        f"{module}.{name}, which is needed for {purpose}"
        for module, name, purpose in wanted
        if not _has(module, name)
    ]


def warnings(just_run: str = "") -> list[str]:
    """Imports nothing. `just_run` is a module that is whole, though its import has not returned."""
    return [f"this torch lacks {missing}" for missing in check(True, just_run)[1]]
