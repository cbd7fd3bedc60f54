"""A tiny model with a chat template, and templates with the habits of well-known ones."""

import tokenizers
import transformers
from runs import sentences
from tiny_models import random_model

SPECIAL = ["<unk>", "<s>", "</s>", "<|open|>", "<|role|>", "<|close|>"]

TEMPLATES = {
    # As Llama 3's: BOS, a header with the date, trimmed content, tools as JSON, and a call with its own end.
    "headers": """{{- bos_token }}
{%- set state = namespace(rest=messages, system='') %}
{%- if messages[0].role == 'system' %}{% set state.system = messages[0].content | trim %}{% set state.rest = messages[1:] %}{% endif %}
{{- '<|open|>system<|role|>\\n\\nYear: ' + strftime_now('%Y') + '\\n' + state.system }}
{%- for tool in tools or [] %}{{ tool | tojson(indent=2) }}{% endfor %}<|close|>
{%- for turn in state.rest %}
    {{- '<|open|>' + turn.role + '<|role|>\\n\\n' }}
    {%- if 'tool_calls' in turn %}{{ turn.tool_calls[0].function | tojson }}</s>{% continue %}{% endif %}
    {{- turn.content | trim }}<|close|>
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|open|>assistant<|role|>\\n\\n' }}{% endif %}""",
    # As Qwen3's: only the last answer keeps its thinking.
    "thinking": """{% for turn in messages %}
{{ '<|open|>' + turn.role }}
{% if turn.role != 'assistant' %}{{ turn.content }}{% else %}
{% set parts = turn.content.split('</think>') %}
{% if loop.last %}{{ '<think>' + (parts[0].replace('<think>', '') if parts | length > 1 else '') + '</think>' }}{% endif %}
{{ parts[-1] }}{% endif %}<|close|>
{% endfor %}
{% if add_generation_prompt %}<|open|>assistant
{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}""",
    # As Mistral's: the system message moves to the last question, and there is no generation prompt.
    "brackets": """{%- set has_system = messages[0].role == 'system' %}{{- bos_token }}
{%- set turns = messages[1:] if has_system else messages %}
{%- for turn in turns %}
    {%- if (turn.role == 'user') != (loop.index is odd) %}{{ raise_exception('Roles must alternate.') }}{% endif %}
    {%- if turn.role == 'assistant' %} {{ turn.content | trim + eos_token }}
    {%- else %}[INST] {{ messages[0].content + '\\n\\n' if has_system and loop.revindex <= 2 }}{{ turn.content }}[/INST]
    {%- endif %}
{%- endfor %}""",
    # As Gemma's: another name for the role, no system turn, and an end marker that is not EOS. It has marks too.
    "turns": """{{ bos_token }}{% for turn in messages if turn.role != 'system' %}
<|open|>{{ 'model' if turn.role == 'assistant' else turn.role }}
{{ messages[0].content + '\\n\\n' if loop.first and messages[0].role == 'system' }}
{%- if turn.role == 'assistant' %}{% generation %}{{ turn.content | trim }}<|close|>{% endgeneration %}
{%- else %}{{ turn.content | trim }}<|close|>{% endif %}

{% endfor %}{% if add_generation_prompt %}<|open|>model
{% endif %}""",
}


def chat_of(*contents, system=None):
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(contents)]
    return [{"role": "system", "content": system}] * (system is not None) + turns


def save_chat_model(folder, template=None, **options):
    """The tokenizer adds BOS to a plain text."""
    words = tokenizers.Tokenizer(tokenizers.models.BPE())
    words.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    words.train_from_iterator([*sentences(50), "user assistant system model"], trainer)
    words.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        bos_token="<s>",
        eos_token="</s>",
        chat_template=TEMPLATES.get(template, template),
    )
    model = random_model("llama", vocab_size=len(tokenizer), **options)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
