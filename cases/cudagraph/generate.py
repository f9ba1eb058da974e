"""A healthy program: generation with a static cache, which transformers runs under CUDA graphs."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

VOCABULARY = 256

config = LlamaConfig(
    vocab_size=VOCABULARY,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=1,
    num_attention_heads=2,
)
model = LlamaForCausalLM(config).cuda().eval()
for prompt in torch.randint(VOCABULARY, (2, 1, 6), device="cuda"):
    tokens = model.generate(
        prompt, min_new_tokens=6, max_new_tokens=6, do_sample=False, cache_implementation="static"
    )
    print(tokens.tolist())
