"""A few training steps of a well-known model, named on the command line."""

import sys

import torch
from torch import nn

STEPS = 3


def tokens(batch, length):
    return torch.randint(1000, (batch, length), device="cuda")


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=1000, n_embd=256, n_layer=2, n_head=4))
    text = tokens(4, 200)
    return model, lambda: model(text, labels=text).loss


def bert():
    from transformers import BertConfig, BertForMaskedLM

    sizes = {"hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024}
    model = BertForMaskedLM(BertConfig(vocab_size=1000, num_hidden_layers=2, **sizes))
    text = tokens(4, 128)
    is_word = torch.arange(128, device="cuda") < torch.tensor([[128], [99], [50], [7]]).cuda()
    return model, lambda: model(text, attention_mask=is_word, labels=text).loss


def classifier(model, size):
    images, labels = torch.randn(16, 3, size, size, device="cuda"), tokens(1, 16)[0]
    return model, lambda: nn.functional.cross_entropy(model(images), labels)


def resnet():
    from torchvision.models import resnet18

    return classifier(resnet18(), 96)


def mobilenet():
    from torchvision.models import mobilenet_v3_small

    return classifier(mobilenet_v3_small(), 96)


def vit():
    from torchvision.models import VisionTransformer

    return classifier(VisionTransformer(64, 8, 2, 4, 256, 512), 64)


def recurrent():
    layers = [
        nn.Embedding(1000, 128),
        nn.LSTM(128, 256, 2, dropout=0.1, bidirectional=True),
        nn.GRU(512, 256),
        nn.Linear(256, 1000),
    ]
    text = tokens(35, 20)

    def loss():
        embed, lstm, gru, predict = layers
        scores = predict(gru(lstm(embed(text))[0])[0])
        return nn.functional.cross_entropy(scores.flatten(0, 1), text.flatten())

    return nn.ModuleList(layers), loss


def train(name, precision):
    torch.manual_seed(0)
    model, loss_of = globals()[name]()
    optimiser = torch.optim.AdamW(model.cuda().parameters(), lr=1e-4)
    for _ in range(STEPS):
        with torch.autocast("cuda", torch.bfloat16, enabled=precision == "mixed"):
            loss = loss_of()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        print(loss.item())


train(*sys.argv[1:])
