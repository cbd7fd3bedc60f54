"""A small transformer of the kind that people write, with a switch for each fault to plant in it."""

import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import grille

VOCAB, WIDTH, HEADS = 50, 16, 2


class Block(nn.Module):
    def __init__(self, style):
        super().__init__()
        self.style = style
        self.norm = nn.BatchNorm1d(WIDTH) if style == "batch norm" else nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.convolution = nn.Conv1d(WIDTH, WIDTH, 3)
        self.drop = nn.Dropout(0.1)

    def weights(self, q, k, visible):
        scores = q @ k.transpose(-1, -2) / 3
        style = self.style
        if style == "0/1 float mask":
            return (scores + visible.float()).softmax(-1)
        if style == "fill of -10":
            return scores.masked_fill(~visible, -10).softmax(-1)
        if style == "mask after softmax":
            return scores.softmax(-1) * visible
        if style == "softmax over queries":
            return scores.masked_fill(~visible, -1e9).softmax(-2) * visible
        if style == "finite fill":
            return scores.masked_fill(~visible, -1e9).softmax(-1)
        if style == "infinite fill":
            return scores.masked_fill(~visible, -torch.inf).softmax(-1)
        if style == "NaN zeroed late":
            return (scores + torch.where(visible, 0, -torch.inf)).softmax(-1).nan_to_num()
        return scores.masked_fill(~visible, -1e9).softmax(-1) * visible

    def mix(self, h):
        style = self.style
        if style == "mean over time":
            return h.mean(1, keepdim=True)
        if style == "faint mean over time":
            return 2e-3 * h.mean(1, keepdim=True)
        if style == "leak at round lengths" and h.shape[1] % 64 == 0:
            return h.mean(1, keepdim=True)
        if style == "leak under autograd" and torch.is_grad_enabled():
            return h.mean(1, keepdim=True)
        if style == "running mean":
            return h.cumsum(1) / torch.arange(1, h.shape[1] + 1)[:, None]
        if style in ("centred convolution", "causal convolution"):
            pads = (1, 1) if style.startswith("centred") else (2, 0)
            return self.convolution(F.pad(h.transpose(1, 2), pads)).transpose(1, 2)
        if style in ("circular FFT", "padded FFT"):
            length = h.shape[1]
            size = length if style.startswith("circular") else 2 * length
            kernel = torch.fft.rfft(0.7 ** torch.arange(length), size)[:, None]
            return torch.fft.irfft(torch.fft.rfft(h, size, 1) * kernel, size, 1)[:, :length]
        if style == "shift by roll":
            return h.roll(1, 1)
        if style == "shift by pad":
            return F.pad(h, (0, 0, 1, -1))
        if style == "shift across rows":
            return F.pad(h.flatten(0, 1), (0, 0, 1, -1)).view_as(h)
        return 0

    def forward(self, x, visible, past):
        h = self.norm(x.transpose(1, 2)).transpose(1, 2) if self.style == "batch norm" else self.norm(x)
        q, k, v = self.qkv(h).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if past is not None:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        mixed = (self.drop(self.weights(q, k, visible)) @ v).transpose(1, 2).flatten(2)
        return x + mixed + self.mix(h), (k, v)


class Net(nn.Module):
    def __init__(self, style="", sees=lambda i, j: j <= i):
        super().__init__()
        torch.manual_seed(0)
        self.style, self.sees = style, sees
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.position = nn.Embedding(1100, WIDTH)
        self.blocks = nn.ModuleList([Block(style), Block(style)])
        self.head = nn.Linear(WIDTH, VOCAB)

    def run(self, ids, keep=None, documents=None, cache=None, positions=None):
        given = positions
        style = self.style
        batch, length = ids.shape
        cached = 0 if cache is None else cache[0][0].shape[2]
        i, j = torch.arange(length)[:, None] + cached, torch.arange(cached + length)
        positions = (i[:, 0] - cached * (style == "positions restart in the cache")).expand(batch, -1)
        visible = self.sees(i - cached * (style == "top-left alignment"), j).expand(batch, HEADS, -1, -1)
        if style == "no mask with a cache" and cached:
            visible = visible | True
        if style == "cache of 256" and cached:
            visible = visible & (j >= cached - 256)
        if keep is not None:
            kept = keep.bool()[:, None, None]
            if style == "mask tiled over heads":
                kept = keep.bool().repeat(HEADS, 1).view(batch, HEADS, 1, length)
            if style == "padding replaces causal":
                visible = visible | True
            if style != "padding mask ignored":
                visible = visible & kept
            if style != "positions count pads":
                positions = (keep.cumsum(1) - 1).clamp(min=0)[:, cached:]
        if documents is not None:
            same = documents[:, :, None] == documents[:, None, :]
            if style != "positions run on":
                positions = same.tril(-1).sum(-1)
            if style == "documents of row 0":
                same = same[:1]
            if style == "boundary off by one":
                same = same | (j == i - 1)
            if style != "documents ignored":
                visible = visible & same[:, None]
        if style == "positions along the batch":
            positions = torch.arange(batch)[:, None].expand(-1, length)
        x, kept_states = self.embedding(ids) + self.position(positions if given is None else given), []
        for block, past in zip(self.blocks, cache or [None, None], strict=True):
            x, state = block(x, visible, past)
            kept_states.append(state)
        return self.head(x), kept_states

    def forward(self, ids):
        return self.run(ids)[0]

    def decode(self, ids, cache):
        return self.run(ids, cache=cache)


class Padded(Net):
    def forward(self, ids, attention_mask=None):
        out = self.run(ids, attention_mask)[0]
        keep = torch.ones_like(ids) if attention_mask is None else attention_mask
        rows = torch.arange(len(ids))
        if self.style == "count - 1 pooling":
            return out, out[rows, keep.sum(1) - 1]
        if self.style == "last column pooling":
            return out, out[:, -1]
        if self.style == "mean with pads":
            return out, out.mean(1)
        if self.style == "mean of real tokens":
            return out, (out * keep[..., None]).sum(1) / keep.sum(1, keepdim=True).clamp(min=1)
        return out, out[rows, (keep * torch.arange(ids.shape[1])).argmax(1)]


class Packed(Net):
    def forward(self, ids, document_ids=None):
        return self.run(ids, documents=document_ids)[0]


def audit(model, **options):
    return grille.audit(model, vocab_size=VOCAB, **options)


def reproduced(finding, **names):
    """What a finding's own code prints."""
    printed = []
    exec(
        finding.reproduce,
        {
            "torch": torch,
            "transformers": sys.modules.get("transformers"),
            "numpy": np,
            "grille": grille,
            "print": printed.append,
            **names,
        },
    )
    return printed[0].detach() if torch.is_tensor(printed[0]) else printed[0]
