"""Attention written straight from its formula, in float64, and seeded random problems."""

import numpy as np
import torch

from grille import StableMask, masks


def define(q, k, v, visible, *, scale=None, query_positions=None, key_positions=None, keeps=None, **terms):
    """The output, the log of the denominator, and the weights."""
    batch, heads, queries, dim = q.shape
    k, v = (x.repeat_interleave(heads // k.shape[1], 1) for x in (k, v))
    scores = torch.einsum("bhid,bhjd->bhij", q, k) * (dim**-0.5 if scale is None else scale)
    if key_positions is None:
        key_positions = torch.arange(k.shape[2]).expand(batch, -1)
        query_positions = torch.arange(queries).expand(batch, -1) + k.shape[2] - queries
    distance = key_positions[:, None, :] - query_positions[:, :, None]

    def from_table(table):
        reach = table.shape[1] // 2
        return torch.stack([row[distance.clamp(-reach, reach) + reach] for row in table], 1)

    if "softcap" in terms:
        scores = terms["softcap"] * torch.tanh(scores / terms["softcap"])
    if "alibi" in terms:
        scores = scores - torch.tensor(terms["alibi"], dtype=q.dtype)[:, None, None] * distance.abs()[:, None]
    if "relative_bias" in terms:
        scores = scores + from_table(terms["relative_bias"])
    scores = scores + terms.get("bias", 0)
    powers = scores.masked_fill(~visible, -torch.inf).exp()
    total = powers.sum(-1)
    if "sinks" in terms:
        total = total + terms["sinks"].exp()[:, None]
    if "stablemask" in terms:
        future = torch.arange(-20, terms["stablemask"].horizon)
        gamma = torch.tensor(terms["stablemask"].gamma, dtype=q.dtype)[:, None, None]
        total = total + (torch.exp(-gamma * future) * (future > query_positions[:, None, :, None])).sum(-1)
    safe_total = total.masked_fill(total == 0, 1)
    weights = powers / safe_total[..., None]
    if "relative_gain" in terms:
        weights = weights * from_table(terms["relative_gain"])
    if keeps is not None:
        weights = weights * keeps / (1 - terms["dropout"])
    return weights @ v, safe_total.log().masked_fill(total == 0, -torch.inf), weights


def random_mask(rng, batch, heads, keys):
    """A mask, and the positions that it gives its keys."""
    n = int(rng.integers(1, keys + 1))
    positions = np.tile(np.arange(keys), (batch, 1))
    kind = rng.integers(10)
    if kind == 0:
        keep = rng.random((batch, keys)) < 0.7
        return masks.causal() & masks.padding(keep), keep.cumsum(1) - keep
    if kind == 1:
        return masks.documents([n, keys - n], "causal"), np.where(positions < n, positions, positions - n)
    choices = [
        masks.full(),
        masks.causal(),
        masks.window(n) | masks.prefix(2),
        masks.dilated(3),
        masks.order([rng.permutation(keys) for _ in range(batch)], strict=True),
        masks.per_head(
            [
                [masks.dilated(2), masks.order(rng.permutation(keys)), masks.band(n, 3)][head % 3]
                for head in range(heads)
            ]
        ),
        masks.matrix(rng.random((batch, heads, keys, keys)) < rng.random() ** 2),
        masks.chunks(n) | masks.global_tokens([n // 2]),
    ]
    return choices[kind - 2], positions


def random_problem(seed):
    """q, k and v; the mask; grille's options; and what `define` needs besides them."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return torch.from_numpy(rng.standard_normal(shape).astype(np.float32))

    def chance(share=0.3):
        return rng.random() < share

    batch, kv_heads, group = (int(x) for x in rng.integers(1, [3, 3, 4]))
    heads = kv_heads * group
    keys = int(rng.integers(1, 420 if seed % 5 == 0 else 130))
    queries = keys if chance(0.6) else int(rng.integers(1, keys + 1))
    dim = int(rng.choice([1, 3, 8, 20, 32, 64, 100, 256]))
    value_dim = dim if chance(0.7) else int(rng.integers(1, 90))
    inputs = [
        normal(batch, heads, queries, dim),
        normal(batch, kv_heads, keys, dim),
        normal(batch, kv_heads, keys, value_dim),
    ]
    mask, positions = random_mask(rng, batch, heads, keys)

    options = {}
    index = np.tile(np.arange(queries) + keys - queries, (batch, 1))
    if chance(0.15):
        options["q_index"] = index = rng.integers(0, keys, (batch, queries))
    elif chance(0.15):
        options["q_offset"], index = 0, index - (keys - queries)
    if chance(0.15):
        options["positions"] = positions = rng.integers(0, 40, (batch, keys))
    bias_shape = [size if chance(0.65) else 1 for size in (batch, heads, queries, keys)]
    candidates = {
        "scale": 0.7 / dim**0.5,
        "softcap": float(rng.choice([0.5, 3, 5000])),
        "alibi": (rng.random(heads) / 8).tolist(),
        "relative_bias": normal(heads, 2 * int(rng.choice([0, 3, 50, 500])) + 1),
        "relative_gain": normal(heads, 2 * int(rng.choice([1, 40])) + 1),
        "bias": normal(*bias_shape),
        "sinks": normal(heads),
        "dropout": 0.3,
    }
    options |= {name: value for name, value in candidates.items() if chance()}
    if chance() and "padding" not in str(mask):
        mask = mask & masks.causal()
        options["stablemask"] = StableMask(
            int(rng.integers(1, 2 * keys + 1)), (rng.random(heads) * (seed % 2)).tolist()
        )
    if "dropout" in options:
        options["seed"] = seed
    placement = {name: options[name] for name in ("q_offset", "q_index") if name in options}
    known = {
        "visible": torch.from_numpy(mask.to_dense(queries, keys, batch=batch, heads=heads, **placement)),
        "key_positions": torch.from_numpy(positions),
        "query_positions": torch.from_numpy(np.take_along_axis(positions, index, 1)),
    }
    return inputs, mask, options, known


def leaves(inputs, options, dtype):
    """Fresh tensors that want gradients: the inputs, the options, and all of them in one list."""
    inputs = [x.detach().to(dtype).requires_grad_() for x in inputs]
    learned = {
        name: x.detach().to(dtype).requires_grad_()
        for name, x in options.items()
        if isinstance(x, torch.Tensor)
    }
    return inputs, options | learned, [*inputs, *learned.values()]


def results(out, lse, tensors):
    """The outputs, and every gradient of a fixed random function of them."""
    generator = torch.Generator().manual_seed(0)
    loss = (out * torch.randn(out.shape, generator=generator)).sum()
    loss = loss + (lse.masked_fill(lse == -torch.inf, 0) * torch.randn(lse.shape, generator=generator)).sum()
    return [out.detach(), lse.detach(), *torch.autograd.grad(loss, tensors)]


def assert_agree(actual, expected, tolerance):
    """Each pair of tensors, relative to the larger of 1 and the expected one's largest entry."""
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        size = max(1.0, float(theirs.detach().nan_to_num(neginf=0).abs().max())) if theirs.numel() else 1.0
        torch.testing.assert_close(
            ours.double(),
            theirs.double(),
            rtol=0,
            atol=tolerance * size,
            msg=lambda text, n=number: f"tensor {n}: {text}",
        )


def inputs_of(*shape, dtype=torch.float32):
    torch.manual_seed(0)
    return [torch.randn(shape).to(dtype).requires_grad_() for _ in range(3)]
