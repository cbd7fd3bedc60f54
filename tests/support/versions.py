"""`make test-newest` runs some of the tests on a later transformers than the pinned one."""

import pytest
import transformers

IS_PINNED = transformers.__version__.startswith("5.17.")
mended_later = pytest.mark.skipif(
    not IS_PINNED, reason="it needs a fault or a gap that transformers has mended"
)
