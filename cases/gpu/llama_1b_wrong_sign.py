"""The -0.0 bug in one layer of a Llama of 1.2 billion parameters."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=16,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    tie_word_embeddings=True,
    use_cache=False,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).bfloat16().eval()


class Negative(torch.nn.Module):
    def forward(self, x):
        return torch.copysign(x, -0.0)


model.model.layers[9].mlp.act_fn = Negative()
tokens = torch.randint(1000, (2, 512), device="cuda")
with torch.no_grad():
    got, want = torch.compile(model)(tokens).logits.float(), model(tokens).logits.float()
error = (got - want).norm() / want.norm()
assert error < 0.1, f"relative error {error:.2f}"
