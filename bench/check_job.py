"""The training job of bench/check.py. usage: check_job.py eager|compiled

For each number on its input, it takes so many steps and prints their seconds and losses as JSON.
"""

import json
import resource
import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

VOCABULARY = 8192
SIZES = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 8}


def main() -> None:
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=4, **SIZES)
    model = LlamaForCausalLM(config).to(torch.bfloat16).cuda()
    batch = torch.randint(VOCABULARY, (8, 1024)).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    forward = torch.compile(model, mode="reduce-overhead") if sys.argv[1] == "compiled" else model

    for line in sys.stdin:
        seconds, losses = [], []
        for _ in range(int(line)):
            start = time.perf_counter()
            loss = forward(batch, labels=batch).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
            losses.append(loss.item())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(json.dumps({"seconds": seconds, "losses": losses, "memory": peak}), flush=True)


if __name__ == "__main__":
    main()
