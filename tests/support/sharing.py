"""Batches with common prefixes, and what a model gives for them with and without sharing."""

import contextlib
import copy

import torch
from definition import assert_agree

from grille.transformers import savings, share_prefixes


def rows_with_prefixes():
    """Two prompts with several answers, a row twice, a row that is a prefix of others, and one alone."""
    generator = torch.Generator().manual_seed(0)
    a, b, c, d, e, f, g = (
        torch.randint(8, 100, (size,), generator=generator).tolist() for size in (19, 8, 5, 7, 13, 4, 6)
    )
    return [a + b, e + f, a + c, a + b, a[:11], a + b[:3] + f, e + d, g]


ROWS = rows_with_prefixes()


def distinct_prefixes(rows):
    return len({tuple(row[: end + 1]) for row in rows for end in range(len(row))})


def padded(rows=ROWS, side="right", pad=0):
    """The keywords of a call. On `both` sides, rows that start alike have equal left pads, as in GRPO."""
    length = max(map(len, rows)) + (3 if side == "both" else 0)
    ids, mask = torch.full((len(rows), length), pad), torch.zeros(len(rows), length, dtype=torch.long)
    for number, row in enumerate(rows):
        start = {"right": 0, "left": length - len(row), "both": 1 + sum(row[:1]) % 3}[side]
        ids[number, start : start + len(row)] = torch.tensor(row, dtype=torch.long)
        mask[number, start : start + len(row)] = 1
    return {"input_ids": ids, "attention_mask": mask}


def with_labels(call, skip=1):
    """They score each row but for its first `skip` tokens."""
    mask = call["attention_mask"]
    return call | {"labels": call["input_ids"].masked_fill((mask == 0) | (mask.cumsum(1) <= skip), -100)}


def twins(model):
    return model, share_prefixes(copy.deepcopy(model))


@contextlib.contextmanager
def tokens_into(layer):
    """How many each call of the layer is given."""
    counts = []
    with layer.register_forward_hook(lambda _, given, __: counts.append(given[0].shape[:-1].numel())):
        yield counts


def results(model, call):
    """Logits and hidden states at real tokens, and the losses. The gradients are of all of those."""
    output = model(**call, output_hidden_states=True)
    real = call["attention_mask"].bool() if "attention_mask" in call else ...
    shape = call["input_ids"].shape
    # Gemma 3n puts its streams before the batch.
    states = [(x if x.shape[:2] == shape else x.movedim(0, 2))[real] for x in output.hidden_states]
    logits = output.logits[real] if output.logits.shape[:-1] == shape else output.logits
    losses = [x for x in (output.get("loss"), output.get("aux_loss")) if isinstance(x, torch.Tensor)]
    values = [logits, *states, *losses]
    if not torch.is_grad_enabled():
        return values
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    total = sum(losses) + logits.sin().mean() + states[1].sin().mean()
    return [*(x.detach() for x in values), *torch.autograd.grad(total, weights, materialize_grads=True)]


def assert_shares(models, call, tolerance=2e-5):
    """The second model gives the first one's results from fewer tokens than are real. Returns its account."""
    plain, sharing = models
    savings(sharing, reset=True)
    assert_agree(results(sharing, call), results(plain, call), tolerance)
    account = savings(sharing)
    assert account.calls == 1 and account.tokens_after < account.tokens_before - account.pads, str(account)
    return account
