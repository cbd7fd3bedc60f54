"""Where the transformers back end cuts a row into documents, against `eager` under an explicit mask."""

import numpy as np
import pytest
import torch
from definition import assert_agree
from model_pairs import IDS, as_4d, pair
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace

import grille
from grille import masks
from grille.transformers import use_mask
from grille.transformers._choice import CHOSEN_CONFIGS

ONES = torch.ones(1, 8, dtype=torch.long)
CALLS = [{}, {"use_cache": False}, {"attention_mask": ONES}]


@pytest.fixture
def models():
    CHOSEN_CONFIGS.clear()  # of other tests' models, which would break a graph
    yield pair("llama")
    torch.compiler.reset()


def assert_runs_under(mask, models, positions, **options):
    eager, ours = models
    call = {"input_ids": IDS[:1, :8], "position_ids": torch.tensor([positions])}
    assert_agree(
        [ours(**call, **options).logits], [eager(**call, attention_mask=as_4d(mask, 8)).logits], 2e-5
    )


CUTS = [
    ([0, 1, 2, 2, 2, 2, 4, 5], [8]),
    ([0, 1, 2, 9, 10, 11, 30, 31], [8]),
    ([0, 0, 0, 1, 2, 0, 0, 1], [1, 1, 3, 1, 2]),
    ([2, 2, 3, 3, 4, 2, 3, 3], [1, 4, 3]),
    ([3, 4, 0, 1, 2, 3, 4, 5], [2, 6]),
    ([3, 4, 0, 0, 1, 2, 3, 4], [2, 1, 5]),
]


@pytest.mark.parametrize(("positions", "lengths"), CUTS)
def test_positions_cut_where_they_fall_or_stay_at_the_first_value(positions, lengths, models):
    expected = masks.documents(lengths, "causal")
    assert_runs_under(expected, models, positions)
    assert_runs_under(expected, models, positions, attention_mask=ONES)
    use_mask(models[1], "window(3)")
    for options in CALLS:
        assert_runs_under(masks.documents(lengths, "window(3)"), models, positions, **options)


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, positions, keep):
        return self.model(ids, position_ids=positions, attention_mask=keep, use_cache=False).logits


def test_graphs_cut_at_the_same_places(models):
    eager, logits = models[0], Logits(models[1]).requires_grad_(False)
    example = IDS[1:2, :8], torch.arange(8)[None], ONES
    with pytest.warns(Warning):  # jit's, of every comparison of shapes
        graphs = [trace(logits, example, check_trace=False)]
    graphs += [torch.compile(logits, backend="eager", fullgraph=True), make_fx(logits)(*example)]
    graphs.append(torch.export.export(logits, example).module())
    for positions, lengths in CUTS:
        ids, positions, mask = IDS[:1, :8], torch.tensor([positions]), masks.documents(lengths, "causal")
        expected = eager(ids, position_ids=positions, attention_mask=as_4d(mask, 8)).logits
        assert_agree([graph(ids, positions, ONES) for graph in graphs], [expected] * 4, 2e-5)


def test_a_rows_first_value_is_that_of_its_first_real_token(models):
    eager, ours = models
    positions, keep = torch.tensor([[1, 1, 0, 0, 1, 1, 2, 0]]), torch.tensor([[0, 0, 1, 1, 1, 1, 1, 0]])
    mask = as_4d(masks.documents([2, 1, 4, 1], "causal"), 8)
    actual = ours(IDS[:1, :8], position_ids=positions, attention_mask=keep).logits
    expected = eager(IDS[:1, :8], position_ids=positions, attention_mask=mask).logits
    assert_agree([actual[:, 2:7]], [expected[:, 2:7]], 2e-5)


TREE, DEPTHS = masks.tree([-1, 0, 1, 2, 3, 2, 5, 1]), [0, 1, 2, 3, 4, 3, 4, 2]
ANCESTORS, RANKS = torch.from_numpy(TREE.to_dense(8)), [3, 0, 5, 1, 7, 2, 6, 4]
STRUCTURES = {
    "tree": (TREE, DEPTHS),
    "joined": (TREE & masks.window(6), DEPTHS),
    "padded": (masks.padding([1] * 7 + [0]) & TREE, DEPTHS),
    "array": (masks.matrix(ANCESTORS), DEPTHS),
    "function": (masks.matrix(lambda b, h, i, j: ANCESTORS[i, j]), DEPTHS),
    "order": (masks.order(RANKS), RANKS),
    "drafts": (masks.causal() & (masks.prefix(4) | masks.documents([4, 2, 2])), [0, 1, 2, 3, 4, 5, 4, 5]),
    "block diffusion": (masks.block_diffusion(4, 2), [0, 1, 2, 3] * 2),
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_positions_never_cut_a_mask_with_its_own_structure(name, models):
    mask, positions = STRUCTURES[name]
    use_mask(models[1], mask)
    for options in CALLS:
        assert_runs_under(mask, models, positions, **options)


@pytest.mark.parametrize(
    "text", ["causal & padding([1,1,0,1,1,1,1,1])", "causal & blocks(2, padding([1,0,1,1]))"]
)
def test_padding_is_no_structure_so_positions_cut_it(text, models):
    use_mask(models[1], text)
    for options in CALLS:
        assert_runs_under(text & masks.documents([5, 3]), models, [0, 1, 2, 3, 4, 0, 1, 2], **options)


def test_cu_seq_lens_do_cut_such_a_mask(models):
    use_mask(models[1], TREE)
    assert_runs_under(TREE & masks.documents([6, 2]), models, DEPTHS, cu_seq_lens_q=torch.tensor([0, 6, 8]))


@pytest.mark.parametrize(
    "rule",
    [
        lambda b, h, i, j: (j <= i) | (j < 2),
        lambda b, h, i, j: (j <= i) & ((i - j) % 2 == 0),
        lambda b, h, i, j: ANCESTORS[:5, :5][i, j],
    ],
)
def test_a_function_that_knows_no_branches_holds_in_each_document(rule, models):
    use_mask(models[1], rule)
    assert_runs_under(masks.documents([5, 3], rule), models, [0, 1, 2, 3, 4, 0, 1, 2])


def test_cu_seq_lens_count_through_all_rows(models):
    eager, ours = models
    totals = torch.tensor([0, 2, 8, 16, 16, 17, 24], dtype=torch.int32)
    visible = masks.documents([[2, 6], [8], [1, 7]], "causal").to_dense(8)
    expected = eager(IDS[:, :8], attention_mask=torch.from_numpy(np.where(visible, 0, -1e30)).float()).logits
    compiled = torch.compile(ours, backend="eager", fullgraph=True)
    for model, options in [(ours, {}), (ours, {"attention_mask": as_4d(masks.causal(), 8)}), (compiled, {})]:
        actual = model(IDS[:, :8], cu_seq_lens_q=totals, cu_seq_lens_k=totals, **options).logits
        assert_agree([actual], [expected], 2e-5)
    with pytest.raises(RuntimeError, match="must end"):
        compiled(IDS[:, :8], cu_seq_lens_q=totals // 2, cu_seq_lens_k=totals // 2)


@pytest.mark.parametrize(
    ("queries", "keys", "cause"),
    [
        ([0, 3, 8], None, "must end"),
        ([3, 8, 16], None, "start at 0"),
        ([0, 8, 5, 16], None, "never fall"),
        ([0, 5, 16], None, "into the next"),
        ([[0, 8], [0, 8]], None, "one list"),
        ([0, 8, 16], [0, 3, 8, 16], "cu_seq_lens_k differs"),
    ],
)
def test_cu_seq_lens_that_do_not_fit_are_refused(queries, keys, cause, models):
    with pytest.raises(grille.Error, match=cause):
        models[1](IDS[:2, :8], cu_seq_lens_q=torch.tensor(queries), cu_seq_lens_k=keys and torch.tensor(keys))
