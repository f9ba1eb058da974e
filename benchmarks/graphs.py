"""Graphs of any size, as FX prints them."""


def chain(ops: int) -> str:
    line = "        x{1} = torch.ops.aten.add.Tensor(x{0}, {0});  x{0} = None\n"
    lines = [line.format(i, i + 1) for i in range(ops)]
    header = 'class G(torch.nn.Module):\n    def forward(self, x0: "f32[4]"):\n'
    return f"{header}{''.join(lines)}        return (x{ops},)\n"


def stack(layers: int, width: int) -> str:
    """Layers of 8 ops, each with its own weight, around a real bug in one of Inductor's passes."""
    layer = """
        mean{i} = torch.ops.aten.mean.dim(h{i}, [1], True)
        centred{i} = torch.ops.aten.sub.Tensor(h{i}, mean{i})
        weight{i} = torch.ops.aten.permute.default(w{i}, [1, 0])
        mm{i} = torch.ops.aten.mm.default(centred{i}, weight{i})
        gate{i} = torch.ops.aten.sigmoid.default(mm{i})
        gated{i} = torch.ops.aten.mul.Tensor(mm{i}, gate{i})
        sum{i} = torch.ops.aten.add.Tensor(gated{i}, {added})
        h{j} = torch.ops.aten.tanh.default(sum{i})"""
    options = "dtype=torch.float32, layout=torch.strided, device=device(type='cpu')"
    bug = f"""
        full = torch.ops.aten.full.default([], 3.0, {options}, pin_memory=False)
        cumsum = torch.ops.aten.cumsum.default(full, 0)"""
    body = [
        bug * (i == layers // 2)
        + layer.format(i=i, j=i + 1, added="cumsum" if i == layers // 2 else f"h{i}")
        for i in range(layers)
    ]
    weights = ", ".join(f'w{i}: "f32[{width}, {width}]"' for i in range(layers))
    header = f'class G(torch.nn.Module):\n    def forward(self, h0: "f32[2, {width}]", {weights}):'
    return f"{header}{''.join(body)}\n        return (h{layers},)\n"
