"""llama_cpp_peer.py MODEL PROMPT_TOKENS NEW_TOKENS prints tokens a second, timed as in llama-bench."""

import json
import random
import sys
import time

import llama_cpp
from harness import threads


def main(path: str, prompt_tokens: int, new_tokens: int) -> None:
    llama_cpp.llama_backend_init()
    model = llama_cpp.llama_model_load_from_file(path.encode(), llama_cpp.llama_model_default_params())
    options = llama_cpp.llama_context_default_params()
    options.n_ctx = max(prompt_tokens, new_tokens)
    options.n_threads = options.n_threads_batch = threads()
    options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
    context = llama_cpp.llama_init_from_model(model, options)

    def speed(calls: int, count: int) -> float:
        tokens = (llama_cpp.llama_token * count)(*random.choices(range(1000), k=count))
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        start = time.perf_counter()
        for _ in range(calls):
            if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, count)) != 0:
                raise RuntimeError("llama_decode failed.")
            llama_cpp.llama_get_logits(context)  # waits for the result
        return calls * count / (time.perf_counter() - start)

    speed(1, prompt_tokens)
    speed(1, 1)
    print(json.dumps([speed(1, prompt_tokens), speed(new_tokens, 1)]))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
