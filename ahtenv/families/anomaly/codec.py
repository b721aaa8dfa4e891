"""The text codec of anomaly detection."""

from typing import Any

from ...models.codecs import TextCodec


class AnomalyCodec(TextCodec):
    """A `TextCodec` whose only decisions are "safe" and "not certified"."""

    def format_decision(self, decision: Any) -> str:
        return "safe" if decision == 0 else "not certified"
