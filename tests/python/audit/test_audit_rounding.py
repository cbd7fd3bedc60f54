"""grille.audit on models whose rounding spreads along a row, and on leaks that are as faint."""

import pytest
import torch
import torch.nn.functional as F
from planted import VOCAB
from torch import nn

import grille

WIDTH = 32


def by_fft(x, taps, factor=2):
    length = x.shape[1]
    size = factor * length
    return torch.fft.irfft(torch.fft.rfft(x, size, 1) * torch.fft.rfft(taps[:length], size, 0), size, 1)[
        :, :length
    ]


def by_fft_in_chunks(x, taps):
    return torch.cat([by_fft(chunk, taps) for chunk in x.split(16, 1)], 1)


def by_total_less_the_rest(x, _):
    return x.sum(1, keepdim=True) - x.flip(1).cumsum(1).flip(1) + x


def by_running_mean(x, _):
    return x.cumsum(1) / torch.arange(1, x.shape[1] + 1)[:, None]


LEAKS = {
    "mean": lambda x: x.mean(1, keepdim=True),
    "largest": lambda x: x.amax(1, keepdim=True),
    "next": lambda x: F.pad(x, (0, 0, -1, 1)),
    "last": lambda x: x[:, -1:],
    "one pair": lambda x: x.roll(-1, 1) * (torch.arange(x.shape[1]) == 7)[:, None],
}


class Gated(nn.Module):
    """Gated long convolutions, as in Hyena. A leak adds to the last state."""

    def __init__(self, mix, layers, leak=None, strength=0):
        super().__init__()
        torch.manual_seed(layers)
        self.mix, self.leak, self.strength = mix, leak, strength
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.into = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)) for _ in range(layers)
        )
        self.out = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(layers))
        self.taps = torch.randn(layers, 1100, WIDTH) * torch.exp(-torch.arange(1100.0)[:, None] / 100)
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCAB)

    def forward(self, ids):
        x = self.embedding(ids)
        for into, out, taps in zip(self.into, self.out, self.taps, strict=True):
            gate, key, value = into(x).chunk(3, -1)
            x = x + out(gate * self.mix(key * value, taps))
        x = self.norm(x)
        return self.head(x + self.strength * LEAKS[self.leak](x) if self.leak else x)


def audit(model, **options):
    return grille.audit(model, vocab_size=VOCAB, modes=["eval"], **options)


@pytest.mark.parametrize(
    ("mix", "layers"), [(by_fft, 2), (by_fft, 16), (by_fft_in_chunks, 6), (by_total_less_the_rest, 4)]
)
def test_rounding_that_spreads_is_no_leak(mix, layers):
    report = audit(Gated(mix, layers))
    report.raise_if_failed()
    assert all(probe.difference > 0 for probe in report.probes if probe.check == "future")


def test_an_fft_that_wraps_round_is_one():
    report = audit(Gated(lambda x, taps: by_fft(x, taps, 1), 16), checks=["future"])
    assert report.findings[0].size > 0.1


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize(("mix", "strength"), [(by_running_mean, 1e-5), (by_fft, 3e-4)])
def test_a_faint_leak_is_not_taken_for_rounding(leak, mix, strength):
    (finding,) = audit(Gated(mix, 4, leak, strength), checks=["future"]).findings
    assert finding.size < 3 * strength
    assert finding.layer.startswith("head")
