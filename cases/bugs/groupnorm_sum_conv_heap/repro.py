# fxreduce repro, format 1
# SIGSEGV in run
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0, x1, x2, x3, x4, x5, x6):
    group_norm = torch.nn.functional.group_norm(x0, 1, x1, x2)
    sum = group_norm.sum(-1)
    conv1d = torch.conv1d(sum, x3, x4)
    conv1d_1 = torch.conv1d(conv1d, x5, x6)
    return (conv1d_1,)


def make_inputs():
    x0 = load_tensor("input-57b950ebd3c0.bin", torch.float32).view((8, 9, 14, 12))
    x1 = torch.tensor([0.29188985, 0.2154768, 1.9600554, -0.41053575, -1.0299606, -0.6418316,
        0.5732739, -0.2164779, 0.14772478]).requires_grad_()
    x2 = torch.tensor([0.6804693, -0.5188396, -0.8829382, 0.6627541, 0.69978064, -0.16949847,
        -0.5486471, -0.9800036, -1.0416191]).requires_grad_()
    x3 = torch.tensor([[[-0.85057014, -1.73253, 0.313064], [-0.38948366, -0.35350865, -1.1136765],
        [-2.1361952, 0.54950535, -1.8173616], [-1.5001036, 0.19342694, 0.37333778], [0.4452144,
        0.9135718, -0.27876627], [1.0061723, -1.4019462, 2.0135012], [-0.49293557, 1.5193666,
        0.9283128], [-0.78395563, 1.2167019, -1.736426], [0.8273788, 1.1654601,
        0.5148892]]]).requires_grad_()
    x4 = torch.tensor([0.58777064]).requires_grad_()
    x5 = torch.tensor([[[1.6592525, 0.5507282, 0.21468334]], [[0.15216379, -0.456107, 0.71945065]],
        [[-0.5421952, 0.768169, 1.0832108]], [[0.9486563, 0.81259435, -0.5084843]], [[-0.83659345,
        1.1481866, -1.1037481]], [[0.12828153, -0.037691697, -1.2787266]], [[-2.2238078, 0.7073934,
        -1.9579268]]]).requires_grad_()
    x6 = torch.tensor([-0.036621913, -0.824718, 1.1924751, -0.026888825, 1.1459856, 0.29478195,
        -0.041545723]).requires_grad_()
    return [x0, x1, x2, x3, x4, x5, x6]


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
