"""One of the papers' networks in plain PyTorch, on one thread. training_speed.py runs it, in a Python with PyTorch.

It takes the network's fields as JSON, and a number of rows. It prints the processor and wall seconds of an epoch.
"""

import json
import sys
import time
from types import SimpleNamespace

import torch
from torch import nn

network, rows = SimpleNamespace(**json.loads(sys.argv[1])), int(sys.argv[2])
torch.set_num_threads(1)
torch.set_flush_denormal(True)  # or PyTorch slows down as gradients vanish
x, targets = torch.rand(rows, 2, 1024), torch.eye(10)[torch.randint(10, (rows,))]

bands = nn.ModuleList(
    nn.Sequential(nn.Linear(1024, network.band_width), nn.ReLU()) for _ in range(2) if network.band_width
)
layers, length, depth = [], 2 * (network.band_width or 1024) // network.channels, network.channels
for filters, pooling in network.convolutions:
    layers += [nn.Conv1d(depth, filters, 3, padding=1), nn.ReLU(), *([nn.AvgPool1d(pooling)] if pooling > 1 else [])]
    length, depth = length // pooling, filters
layers += [nn.Flatten(), *([nn.Dropout(network.dropout)] if network.dropout else [])]
widths = [length * depth, *network.hidden]
for inputs, neurons in zip(widths, network.hidden, strict=False):
    layers += [nn.Linear(inputs, neurons), nn.ReLU()]
shared = nn.Sequential(*layers, nn.Linear(widths[-1], 10))
adam = torch.optim.Adam([*bands.parameters(), *shared.parameters()], eps=1e-7)


def loss(batch):
    inputs = x[batch]
    if bands:
        inputs = torch.hstack([layer(inputs[:, band]) for band, layer in enumerate(bands)])
    logits = shared(inputs.reshape(len(batch), network.channels, -1))
    if network.loss == "cross-entropy":
        return nn.functional.cross_entropy(logits, targets[batch])
    return nn.functional.mse_loss(
        logits.softmax(1) if network.output == "softmax" else logits.sigmoid(), targets[batch]
    )


times_s = []
for _ in range(network.epochs):
    began_s = time.process_time(), time.perf_counter()
    for batch in torch.randperm(rows).split(network.batch):
        adam.zero_grad()
        loss(batch).backward()
        adam.step()
    times_s.append((time.process_time() - began_s[0], time.perf_counter() - began_s[1]))
print(*torch.tensor(times_s).median(dim=0).values.tolist())
