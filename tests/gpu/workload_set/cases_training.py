"""Optimisers, and whole training steps of a small Llama-like model."""

import torch
import torch.nn.functional as F
from torch import nn, optim
from torch_tools import BF16, DEVICE, HALF_ROUNDING, integers, random, torch_case

WORDS, WIDTH, HEADS = 512, 256, 2


@torch_case(
    "layers",
    {
        "adamw_fused": (optim.AdamW, {"fused": True}),
        "sgd_foreach": (optim.SGD, {"lr": 0.1, "momentum": 0.9, "foreach": True}),
        "rmsprop": (optim.RMSprop, {"foreach": False}),
    },
)
def optimiser(kind, options):
    weights = [nn.Parameter(random(*shape)) for shape in ((100, 70), (33,))]
    stepper = kind(weights, **options)
    for _ in range(2):
        for weight in weights:
            weight.grad = random(*weight.shape)
        nn.utils.clip_grad_norm_(weights, 1.0)
        stepper.step()
    return {f"weight{i}": weight for i, weight in enumerate(weights)}


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(3))
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens):
        x = self.embedding(tokens)
        q, k, v = self.qkv(self.norms[0](x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        x = x + self.down(F.silu(gate) * value)
        return self.head(self.norms[2](x))


@torch_case("layers", unordered={"later_losses": 1e-3, "grad": HALF_ROUNDING})
def training_steps():
    model, tokens = Decoder().to(BF16).to(DEVICE), integers(WORDS, 2, 257)
    stepper = optim.AdamW(model.parameters())
    losses, gradients = [], {}
    for _ in range(3):
        logits = model(tokens[:, :-1]).float()
        loss = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        gradients = gradients or {f"grad_{n}": each.grad for n, each in model.named_parameters()}
        stepper.step()
        stepper.zero_grad()
        losses.append(loss.item())
    first, *later = losses
    return {"first_loss": torch.tensor([first]), "later_losses": torch.tensor(later)} | gradients
