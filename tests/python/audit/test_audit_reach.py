"""What an audit finds beyond leaks: tokens that go unseen, pads beside a cache or documents, and whose an
exception is."""

import pytest
import torch
from planted import VOCAB, Net, audit, reproduced

import grille
from grille._audit import modules


def window(size):
    return lambda i, j: (j <= i) & (j > i - size)


def image(first, last):
    return lambda i, j: (j <= i) | (i >= first) & (j <= last)


IMAGE = grille.masks.matrix(image(4, 9)(torch.arange(15)[:, None], torch.arange(15)).numpy())


@pytest.mark.parametrize(
    ("short", "right", "options", "distance"),
    [
        (window(3), window(4), {"mask": "window(4)", "layers": 2}, 5),
        (window(39), window(40), {"mask": "window(40)", "layers": 2}, 77),
        (window(3), window(19), {"mask": "causal", "lengths": [19]}, 5),
        (image(4, 4), image(4, 9), {"mask": IMAGE}, -1),
        (image(4, 8), image(4, 9), {"mask": IMAGE}, -1),
        (image(0, 199), image(0, 200), {"mask": "causal | prefix(201)"}, -1),
    ],
)
def test_a_mask_that_hides_too_much(short, right, options, distance):
    model = Net(sees=short)
    (finding,) = audit(model, modes=["eval"], **options).findings
    assert (finding.check, finding.severity) == ("missing", "error")
    assert finding.output.position - finding.token.position in (
        [distance] if distance > 0 else range(-200, 0)
    )
    assert reproduced(finding, model=model) == 0
    report = audit(Net(sees=right), modes=["eval"], **options)
    assert report.ok
    assert any(probe.check == "missing" for probe in report.probes)


def test_an_undeclared_mask_promises_nothing_unless_the_check_is_named():
    assert audit(Net(sees=window(3)), lengths=[19]).ok
    (finding,) = audit(Net(sees=window(3)), checks=["missing"], lengths=[19]).findings
    assert finding.severity == "hazard"


@pytest.mark.parametrize("decay", [0.9, 0.5, 0.2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_effect_that_fades_is_no_edge(decay, dtype):
    table = torch.randn(VOCAB, 8, generator=torch.Generator().manual_seed(0)).to(dtype)

    def recurrence(ids):
        states = [table[ids[:, 0]]]
        for column in ids.T[1:]:
            states.append(decay * states[-1] + table[column])
        return torch.stack(states, 1)

    assert audit(recurrence, mask="causal", checks=["missing"], lengths=[19, 128]).ok


@pytest.mark.parametrize("is_right", [True, False])
def test_pads_beside_a_cache(is_right):
    net = Net().eval()

    def model(ids, attention_mask=None):
        return net.run(ids, attention_mask)[0]

    def decode(ids, cache, attention_mask=None):
        return net.run(ids, attention_mask if is_right or cache is None else None, cache=cache)

    report = audit(model, decode=decode, lengths=[19])
    assert [finding.check for finding in report.findings] == ([] if is_right else ["cache"])
    assert any(probe.what.startswith("left pads, then") for probe in report.probes)
    for finding in report.findings:
        assert "left pads" in finding.message
        assert float(reproduced(finding, model=model, decode=decode)) == pytest.approx(finding.size, 1e-2)


@pytest.mark.parametrize("is_right", [True, False])
def test_pads_beside_documents(is_right):
    net = Net().eval()

    def model(ids, attention_mask=None, document_ids=None, position_ids=None):
        documents = document_ids if is_right or attention_mask is None else None
        return net.run(ids, attention_mask, documents, positions=position_ids)[0]

    report = audit(model, lengths=[19])
    assert [finding.check for finding in report.findings] == ([] if is_right else ["packing"])
    for finding in report.findings:
        assert "replaces the other" in finding.cause
        assert float(reproduced(finding, model=model)) == pytest.approx(finding.size, 1e-2)


class Selecting(torch.nn.Module):
    """Reads its 4 best keys by scores that mostly tie at 0."""

    def __init__(self, selects_first=False):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.selects_first = torch.nn.Embedding(VOCAB, 8), selects_first

    def forward(self, ids, attention_mask=None):
        x, length = self.embedding(ids), ids.shape[1]
        visible = torch.ones(length, length, dtype=torch.bool).tril()
        visible = visible & (True if attention_mask is None else attention_mask.bool()[:, None])
        scores = (x @ x.mT - 5).relu()
        best = (
            (scores if self.selects_first else scores.masked_fill(~visible, -1)).topk(min(4, length)).indices
        )
        return (torch.zeros_like(scores).scatter(-1, best, 1) * visible) @ x


def test_ties_in_a_top_k_are_no_fault_but_a_selection_among_hidden_keys_is():
    model, ids = Selecting(), torch.arange(1, 45)[None]
    assert not torch.allclose(model(ids)[:, :19], model(ids[:, :19]))
    audit(model).raise_if_failed()
    assert audit(Selecting(selects_first=True)).findings[0].check == "future"


def test_the_audits_own_exception_is_no_skip(monkeypatch):
    monkeypatch.setattr(modules, "state_at", lambda *_: 1 / 0)  # it runs in a hook, inside the model's call
    with pytest.raises(grille.Error, match="the audit itself failed.*ZeroDivisionError"):
        audit(Net("mean over time"))
    monkeypatch.undo()
    monkeypatch.setattr(modules, "leaves_of", None)
    with pytest.raises(grille.Error, match="the audit itself failed in gradient_is_finite"):
        audit(Net())
