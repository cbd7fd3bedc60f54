"""Why a label may be wrong."""

from .record import Fault

ON_PADS = Fault(
    "labels",
    "The labels are a copy of the ids, or are padded with the pad token.",
    "Set the labels of pads to -100.",
)
FROM_A_PAD = Fault(
    "labels",
    "The pads are on the left, and the first token of an example keeps its label.",
    "Pad on the right, or set the label of each example's first token to -100.",
)
FROM_ANOTHER = Fault(
    "labels",
    "The first token of a packed document keeps its label.",
    "Set the label of each document's first token to -100.",
)
SHIFTED_TWICE = Fault(
    "labels",
    "The collator shifts the labels, and so does the model's loss.",
    "Give labels that line up with input_ids.",
)
NOT_SHIFTED = Fault(
    "labels",
    "Neither the collator nor the model's loss shifts the labels, so the model learns to copy its input.",
    "Score the output at t against the token at t + 1.",
)
OTHER_TOKENS = Fault(
    "labels",
    "The labels do not line up with the ids: they are padded on another side, or cut otherwise.",
    "Pad and cut the labels as the ids are.",
)
NO_END = Fault(
    "labels",
    "The pad token is the end marker, and labels are hidden by token. The model never learns to stop.",
    "Hide pads by the attention mask, or give the tokenizer a pad token of its own.",
)
END_LOST = Fault(
    "labels",
    "The end marker is cut off, or lies outside the part that has labels. The model never learns to stop.",
    "Raise the greatest length, or give the end marker its label: in a chat template, put it inside "
    "{% generation %}.",
)
OVERWRITTEN = Fault(
    "labels",
    "The collator makes labels of its own, and drops the example's.",
    "Use one that pads the examples' labels, such as DataCollatorForSeq2Seq.",
)
NO_TARGET = Fault(
    "labels",
    "Truncation cut off the answer, or a chat template's mask marks no token as the assistant's.",
    "Raise the greatest length or drop such examples, or put {% generation %} around the template's answers.",
)
NOT_AS_ALONE = Fault(
    "labels",
    "The labels depend on the other rows: they are hidden by an index that does not count the pads, or "
    "cut to another row's length.",
    "Make each example's labels first, and pad them as its ids are padded.",
)
NEVER_MASKED = Fault(
    "labels",
    "The collator chooses targets, but leaves their tokens in input_ids, so the model learns to copy.",
    "Replace most of the targets with the mask token.",
)
DECODER_NOT_SHIFTED = Fault(
    "labels",
    "decoder_input_ids are the labels themselves, so the decoder learns to copy its input.",
    "Shift decoder_input_ids to the right, or leave them out, and the model makes them.",
)
DECODER_PADS = Fault(
    "labels",
    "The labels are padded on the left, so the decoder reads pads before its targets.",
    "Pad the labels on the right.",
)
