"""The text codec of a search."""

from typing import Any

from ...models.codecs import TextCodec


class SearchCodec(TextCodec):
    """A `TextCodec` that also parses the outcomes "0" and "1" as "no" and "yes"."""

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        return super().parse_outcome(experiment, int(report) if report in ("0", "1") else report)
