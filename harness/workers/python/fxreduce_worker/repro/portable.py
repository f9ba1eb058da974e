"""The functions that trials and written repros share.

fxreduce copies the ones that a repro.py needs into it, without their annotations. So each must
need only torch and the functions above it.
"""

from collections.abc import Callable
from typing import Any

import torch

Fn = Callable[..., Any]


def load_tensor(name: str, dtype: torch.dtype) -> torch.Tensor:
    """Reads raw values from a file beside this script."""
    from pathlib import Path

    data = bytearray((Path(__file__).parent / name).read_bytes())
    return torch.frombuffer(data, dtype=dtype).clone()


def dynamic(tensor: Any, dims: list[int]) -> Any:
    """Notes which dimensions have symbolic sizes."""
    tensor.dynamic_dims = dims
    return tensor


def symbolic(inputs: list[Any]) -> list[Any]:
    """Fake inputs, in which integers and the noted dimensions are symbols."""
    from torch._dynamo.source import LocalSource
    from torch.fx.experimental import symbolic_shapes as shapes

    env = shapes.ShapeEnv()
    mode = torch._subclasses.FakeTensorMode(shape_env=env, allow_non_fake_inputs=True)
    duck, static = shapes.DimDynamic.DUCK, shapes.DimDynamic.STATIC
    fakes = []
    for position, x in enumerate(inputs):
        source = LocalSource(f"x{position}")
        if type(x) is int:
            x = env.create_symintnode(env.create_symbol(x, source, duck), hint=x, source=source)
        elif isinstance(x, torch.Tensor):
            dims = [duck if d in getattr(x, "dynamic_dims", ()) else static for d in range(x.dim())]
            context: Any = shapes.StatelessSymbolicContext(dynamic_sizes=dims)
            x = mode.from_tensor(x.detach(), source=source, symbolic_context=context)
        fakes.append(x)
    return fakes


def compile_aten(forward: Fn, inputs: list[Any], visible: Any = (), **options: Any) -> Fn:
    """Hands an ATen graph to Inductor as AOTAutograd does. `visible` outputs keep their strides."""
    from torch._guards import TracingContext, detect_fake_mode, tracing
    from torch._inductor.compile_fx import compile_fx_inner, select_decomp_table
    from torch._inductor.lowering import lowerings
    from torch.fx.experimental.proxy_tensor import make_fx

    # A graph from another torch may hold ops that this one takes apart before Inductor.
    missing = {op: parts for op, parts in select_decomp_table().items() if op not in lowerings}
    sizes = "symbolic" if detect_fake_mode(inputs) else "fake"
    gm = make_fx(forward, missing, sizes, _allow_non_fake_inputs=True)(*inputs)
    # Tracing unpacks every result of an op, even those that its lowering does not give.
    gm.graph.eliminate_dead_code(lambda node: getattr(node.target, "__name__", "") != "getitem")
    gm.recompile()
    *_, output = gm.graph.nodes
    output.meta["user_visible_output_idxs"] = list(visible)
    if visible and torch.__version__ < "2.6":
        options["user_visible_outputs"] = {str(output.args[0][i]): None for i in visible}
    fakes = [node.meta.get("val") for node in gm.graph.nodes][: len(inputs)]
    mode = detect_fake_mode([node.meta.get("val") for node in gm.graph.nodes])
    with tracing(TracingContext(mode)):
        compiled = compile_fx_inner(gm, fakes, **options)
    return lambda *args: compiled(list(args))


def compile_dynamic(forward: Fn, backend: str) -> Fn:
    """torch.compile, with only integers and the noted dimensions symbolic."""
    compiled = torch.compile(forward, backend=backend, fullgraph=True, dynamic=True)

    def call(*args: Any) -> Any:
        for x in args:
            for dim in range(x.dim() if isinstance(x, torch.Tensor) else 0):
                if dim not in getattr(x, "dynamic_dims", ()):
                    torch._dynamo.mark_static(x, dim)
        return compiled(*args)

    return call


def fake_process_groups(sizes: dict[str, int]) -> None:
    """Lets collectives run in one process. They move no data."""
    import torch.distributed as dist
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=0, world_size=max(sizes.values()), store=FakeStore())
    groups = {name: dist.new_group(list(range(size))) for name, size in sizes.items()}
    torch._C._distributed_c10d._unregister_all_process_groups()
    for name, group in groups.items():
        torch._C._distributed_c10d._register_process_group(name, group)


def limit_memory(limit: int) -> None:
    """Ends this process with a MemoryError message once it has grown by `limit` bytes."""
    import os
    import threading
    import time
    from pathlib import Path

    def used() -> int:
        _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")

    def watch(start: int) -> None:
        while used() - start <= limit:
            time.sleep(0.02)
        os.write(2, b"MemoryError: over the memory limit\n")
        os._exit(1)

    threading.Thread(target=watch, args=(used(),), daemon=True).start()


def guard_memory(reads: bool = True) -> None:
    """Makes each CPU buffer end at a guard page, so that an overrun faults at once."""
    import ctypes
    import hashlib
    import os
    import subprocess

    from torch._inductor.codecache import CppPythonBindingsCodeCache as Kernels
    from torch._inductor.runtime.runtime_utils import cache_dir

    source = """
    #include <c10/core/CPUAllocator.h>
    #include <sys/mman.h>
    #include <unistd.h>

    static int guard_access;
    static size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }
    extern "C" void* guarded_new(size_t n) {
      size_t page = getpagesize(), body = round_up(n + 32, page);
      char* base = (char*)mmap(0, body + page, guard_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (base == MAP_FAILED || mprotect(base, body, PROT_READ | PROT_WRITE)) {
        throw std::bad_alloc();
      }
      char* data = base + body - round_up(n, 16);
      ((void**)data)[-1] = base;
      ((size_t*)data)[-2] = body + page;
      return data;
    }
    extern "C" void guarded_delete(void* data) {
      if (data) munmap(((void**)data)[-1], ((size_t*)data)[-2]);
    }
    struct Guarded : c10::Allocator {
      c10::DataPtr allocate(size_t n) override {
        void* data = n ? guarded_new(n) : nullptr;
        return {data, data, guarded_delete, c10::kCPU};
      }
      c10::DeleterFnPtr raw_deleter() const override { return guarded_delete; }
      void copy_data(void* to, const void* from, size_t n) const override { memcpy(to, from, n); }
    };
    extern "C" void install(int reads) {
      guard_access = reads ? PROT_NONE : PROT_READ;
      c10::SetCPUAllocator(new Guarded, 255);
    }
    """
    # A kernel's local buffers are not tensors. They come from new[].
    local_buffers = """
    extern "C" void* guarded_new(size_t);
    extern "C" void guarded_delete(void*);
    void* operator new[](size_t n) { return guarded_new(n); }
    void operator delete[](void* data) noexcept { guarded_delete(data); }
    asm(".hidden _Znam; .hidden _ZdaPv");
    """
    root = os.path.dirname(torch.__file__)
    key = hashlib.sha1((source + root + torch.__version__).encode()).hexdigest()
    library = f"{cache_dir()}/guard-{key}.so"
    if not os.path.exists(library):
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-shared", "-fPIC", "-xc++", "-"]
        command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        command += [f"-I{root}/include", f"-L{root}/lib", "-lc10", f"-o{library}.{os.getpid()}"]
        subprocess.run(command, input=source.encode(), check=True)
        os.rename(f"{library}.{os.getpid()}", library)
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL).install(reads)
    load = Kernels.load_pybinding_async.__func__

    def load_guarded(cls: Any, types: Any, code: str, *args: Any, **kwargs: Any) -> Any:
        extra = local_buffers if cls is Kernels and "make_unique<" in code else ""
        return load(cls, types, code + extra, *args, **kwargs)

    Kernels.load_pybinding_async = classmethod(load_guarded)


def export_package(forward: Fn, inputs: list[Any]) -> str:
    """Compiles with AOTInductor. The package takes the inputs that are tensors."""

    class Model(torch.nn.Module):
        def forward(self, tensors: Any) -> Any:
            given = iter(tensors)
            return forward(*(next(given) if torch.is_tensor(x) else x for x in inputs))

    tensors = [x for x in inputs if torch.is_tensor(x)]
    dims = [dict.fromkeys(getattr(x, "dynamic_dims", ()), torch.export.Dim.AUTO) for x in tensors]
    program = torch.export.export(Model(), (tensors,), dynamic_shapes=(dims,), strict=False)
    return str(torch._inductor.aoti_compile_and_package(program))


def compile_aoti(forward: Fn, inputs: list[Any]) -> Fn:
    """Runs the package through the C++ loader that a deployment uses."""
    model = torch._inductor.aoti_load_package(export_package(forward, inputs))
    return lambda *args: model([x for x in args if torch.is_tensor(x)])


def capture_cuda_graph(forward: Fn, static: list[Any]) -> Fn:
    """Captures the graph on other values than those that it is replayed with."""
    for x in static:
        if torch.is_tensor(x) and x.is_floating_point():
            x.copy_(x * 0.75)
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        forward(*static)
    with torch.cuda.graph(graph, stream=stream):
        outputs = forward(*static)

    def replay(*args: Any) -> Any:
        pairs = [(held, x) for held, x in zip(static, args) if torch.is_tensor(x)]
        for held, x in pairs:
            held.copy_(x)
        graph.replay()
        for held, x in pairs:
            x.copy_(held)
        return outputs

    return replay
