# fxreduce repro, format 1
# SIGSEGV in run
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0):
    gelu = torch.nn.functional.gelu(x0)
    pad = torch._C._nn.pad(gelu, (0, 0, 0, 0, 0, 58), "constant", 1.0)
    permute = gelu.permute(3, 2, 1, 0)
    pad_1 = torch._C._nn.pad(permute, (0, 0, 0, 58), "constant", 1.0)
    matmul = pad @ pad_1
    return (matmul,)


def make_inputs():
    x0 = load_tensor("input-b389243d2a5c.bin", torch.float32).as_strided((1, 8, 66, 66), (34848, 1,
        528, 8))
    return [x0]


def load_tensor(name, dtype):
    """Reads raw values from a file beside this script."""
    from pathlib import Path

    data = bytearray((Path(__file__).parent / name).read_bytes())
    return torch.frombuffer(data, dtype=dtype).clone()


def observe(function, inputs, backward=False):
    """All that a caller can see: the outputs, the inputs afterwards, and their gradients."""
    outputs = torch.utils._pytree.tree_leaves(function(*inputs))
    seen = {f"output {i}": x for i, x in enumerate(outputs)}
    seen |= {f"input {i}": x for i, x in enumerate(inputs)}
    roots = [x for x in outputs if getattr(x, "requires_grad", False)]
    leaves = {i: x for i, x in enumerate(inputs) if getattr(x, "requires_grad", False)}
    if backward and roots and leaves:
        seeds = [torch.linspace(1, 2, x.numel()).view(x.shape).to(x) for x in roots]
        grads = torch.autograd.grad(roots, list(leaves.values()), seeds, allow_unused=True)
        seen |= {f"gradient {i}": x for i, x in zip(leaves, grads)}
    return seen


def guard_memory(reads=True):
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

    def load_guarded(cls, types, code, *args, **kwargs):
        extra = local_buffers if cls is Kernels and "make_unique<" in code else ""
        return load(cls, types, code + extra, *args, **kwargs)

    Kernels.load_pybinding_async = classmethod(load_guarded)


if __name__ == "__main__":
    guard_memory(reads=False)
    torch.manual_seed(0)
    with torch.enable_grad():
        compiled = torch.compile(forward, fullgraph=True)
        observe(compiled, make_inputs(), backward=True)
