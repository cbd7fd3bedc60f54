"""The account that a sharing model keeps."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Savings:
    """What `share_prefixes` has saved. Calls that passed through count only in `passed`."""

    calls: int = 0
    """Those that could share, whether or not their rows had anything in common."""
    tokens_before: int = 0
    """In their batches, pads included."""
    pads: int = 0
    tokens_after: int = 0
    """That the layers ran."""
    passed: Counter[str] = field(default_factory=Counter)
    """The other calls, by their reason."""

    @property
    def saving(self) -> float:
        """Tokens before / after."""
        return self.tokens_before / self.tokens_after if self.tokens_after else 1.0

    def __str__(self) -> str:
        lines = [
            f"{calls(self.calls)}: {self.tokens_before:,} tokens ({self.pads:,} of them pads) "
            f"ran as {self.tokens_after:,}, {self.saving:.2f} times fewer"
        ]
        lines += [f"{calls(count)} passed through: {reason}" for reason, count in self.passed.most_common()]
        return "\n".join(lines)


def calls(count: int) -> str:
    return "1 call" if count == 1 else f"{count:,} calls"
