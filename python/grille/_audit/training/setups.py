"""What is audited: a model with examples and their collator, or a trainer that holds them."""

import copy
import itertools
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from ..._core import Error
from ..modules import Snapshot

MOST_EXAMPLES = 256
Inputs = dict[str, Any]


class Setup:
    preamble: tuple[str, ...] = ()  # lines that define `model`, `examples` and `collate`
    loss_source = "model(**batch).loss"
    accumulation = 1
    cut_at: int | None = None  # the length to which a trainer has cut the examples

    def __init__(
        self, model: Any, examples: Any, collate: Callable[[list[Any]], Any], tokenizer: Any, batch_size: int
    ) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"audit_training: expected a PyTorch module, not {type(model).__name__}.")
        self.model, self.batch_size, self._collate = model, batch_size, collate
        self.inner: Any = model.get_base_model() if hasattr(model, "get_base_model") else model
        self.config = getattr(self.inner, "config", None)
        self.tokenizer = tokenizer or getattr(collate, "tokenizer", None)
        if isinstance(examples, Mapping):
            raise TypeError(
                "audit_training: examples must be a list or a data set, not a dictionary of them."
            )
        if hasattr(examples, "__len__") and hasattr(examples, "__getitem__"):
            self.examples = [examples[index] for index in range(min(len(examples), MOST_EXAMPLES))]
        else:
            self.examples = list(itertools.islice(examples, MOST_EXAMPLES))
            self.preamble += (f"examples = [x for x, _ in zip(examples, range({MOST_EXAMPLES}))]",)
        if not self.examples:
            raise Error("audit_training: there are no examples.")
        self.device = next(model.parameters()).device
        self.pads = self.special("pad_token_id", self.tokenizer, collate, self.config)
        self.starts = self.special("bos_token_id", self.tokenizer, self.config)
        self.ends = self.special("eos_token_id", self.tokenizer, self.config)

    @staticmethod
    def special(name: str, *owners: Any) -> list[int]:
        """As the first owner that has it says."""
        found: Any = next(
            (value for owner in owners if (value := getattr(owner, name, None)) is not None), []
        )
        return [found] if isinstance(found, int) else list(found)

    def spell(self, tokens: Any) -> str:
        ids = [int(token) for token in tokens]
        return " ".join(map(str, ids)) + " " if self.tokenizer is None else str(self.tokenizer.decode(ids))

    def name_of(self, token: Any) -> str:
        return f"the token of id {token}" if self.tokenizer is None else f"the token {self.spell([token])!r}"

    def collate(self, numbers: list[int]) -> Inputs:
        torch.manual_seed(0)  # as the lines that reproduce a finding do, for collators that draw
        batch = self._collate([copy.deepcopy(self.examples[number]) for number in numbers])
        if not isinstance(batch, Mapping) or not {"input_ids", "labels"} <= batch.keys():
            has = ", ".join(batch) if isinstance(batch, Mapping) else type(batch).__name__
            raise Error(f"audit_training: a batch needs input_ids and labels, but the collator gives {has}.")
        return {name: own.to(self.device) if torch.is_tensor(own) else own for name, own in batch.items()}

    def call_of(self, inputs: Inputs) -> tuple[Inputs, Any]:
        """The keywords that training gives the model for this batch, and the loss if it has one."""
        with torch.no_grad():
            result = self.model(**inputs)
        return inputs, result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)

    def step_losses(self, batches: list[Inputs]) -> list[float]:
        """What each of these adds to the loss of one step."""
        raise NotImplementedError

    @contextmanager
    def training(self) -> Iterator[None]:
        """Training mode without dropout. Afterwards the model and the random generators are as before."""
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            stack.enter_context(
                torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized()))
            )
            snapshot = Snapshot()
            snapshot.add(self.model)
            stack.callback(snapshot.restore)
            for weight in self.model.parameters():
                stack.callback(setattr, weight, "grad", weight.grad)
                weight.grad = None
            for module in self.model.train().modules():
                for name, value in list(vars(module).items()):
                    is_rate = name == "p" or any(word in name for word in ("drop", "jitter"))
                    if (
                        is_rate
                        and isinstance(value, float)
                        and (name != "p" or "Dropout" in type(module).__name__)
                    ):
                        stack.callback(setattr, module, name, value)
                        setattr(module, name, 0.0)
            stack.enter_context(torch.enable_grad())
            yield


class TrainerSetup(Setup):
    loss_source = "trainer.compute_loss(model, dict(batch))"

    def __init__(self, trainer: Any, tokenizer: Any) -> None:
        self.trainer = trainer
        self.preamble = (
            "loader = trainer.get_train_dataloader()",
            "model, examples, collate = trainer.model.train(), loader.dataset, loader.collate_fn",
        )
        loader = trainer.get_train_dataloader()
        trainer.accelerator._dataloaders.remove(loader)  # or checkpoints would save its state
        words = tokenizer or getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        words = words or getattr(trainer.data_collator, "tokenizer", None)
        super().__init__(
            trainer.model, loader.dataset, loader.collate_fn, words, trainer.args.per_device_train_batch_size
        )
        self.accumulation = trainer.args.gradient_accumulation_steps
        self.cut_at = getattr(trainer.args, "max_length", None)

    def call_of(self, inputs: Inputs) -> tuple[Inputs, Any]:
        calls: list[Inputs] = []
        forward = self.model.forward

        # A hook would do, but trainers replace `forward` with functions that take keywords of their own.
        def noting(*arguments: Any, **keywords: Any) -> Any:
            calls.append(keywords)
            return forward(*arguments, **keywords)

        self.model.forward = noting
        try:
            with torch.no_grad(), self.trainer.compute_loss_context_manager():
                loss = self.trainer.compute_loss(self.model, self.trainer._prepare_inputs(dict(inputs)))
        finally:
            self.model.forward = forward
        if not calls or "input_ids" not in calls[0]:
            return inputs, loss
        return {"labels": inputs["labels"]} | {
            k: v for k, v in calls[0].items() if k in inputs or k == "use_cache"
        }, loss

    def step_losses(self, batches: list[Inputs]) -> list[float]:
        self.trainer.current_gradient_accumulation_steps = len(batches)
        _, items = self.trainer.get_batch_samples(iter(batches), len(batches), self.device)
        return [float(self.trainer.training_step(self.model, dict(batch), items)) for batch in batches]

    @contextmanager
    def training(self) -> Iterator[None]:
        attributes = vars(self.trainer)
        before = dict(attributes)
        if "_metrics" in attributes:  # TRL's, to which each loss adds
            attributes["_metrics"] = copy.deepcopy(attributes["_metrics"])
        try:
            with super().training():
                yield
        finally:
            attributes.clear()
            attributes.update(before)
