"""The GPU route: the engine's plan, run by SDPA or by compiled FlexAttention."""
