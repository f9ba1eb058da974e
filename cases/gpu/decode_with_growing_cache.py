"""A key-value cache from one graphed call is fed to the next."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=64, n_head=4, vocab_size=512)).cuda().eval()
fast = torch.compile(model, mode="reduce-overhead")
tokens, cache = torch.randint(512, (1, 8), device="cuda"), None
with torch.no_grad():
    for _ in range(4):
        result = fast(tokens, past_key_values=cache, use_cache=True)
        tokens, cache = result.logits[:, -1:].argmax(-1), result.past_key_values
