"""The advisor in a terminal."""

import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from shlex import quote
from textwrap import shorten

import numpy as np

from ahtenv import ImpossibleOutcomeError, InputError
from ahtenv.advisor.advisor import Advisor
from ahtenv.core.cells import MISSING_MARKERS, fold_text

from .common import make_console

MAX_BELIEF_ROWS = 8
BAR_WIDTH = 20
MISSING_MARKERS = (MISSING_MARKERS | {"missing"}) - {"", "-", "–"}  # a dash may mean a negative result
HELP = """\
  RESULT           the result of the experiment in the prompt: its name, or the number measured
  ?                that result is missing; in a round of pools, as in - ? +, that pool failed
  NAME, or #2      select another experiment, by its name or its number in the list
  NAME = RESULT    the result of another experiment
  list             list the experiments
  undo             revert the last step
  stop             decide now
  quit             exit without deciding
Write /stop or /undo if a result has the same name."""


class Dialogue:
    """A read-eval-print loop over `advisor`."""

    def __init__(self, advisor: Advisor) -> None:
        self._advisor, self._model, self._codec = advisor, advisor.problem.model, advisor.problem.codec
        self._print = partial(make_console().print, soft_wrap=True)
        self._listed_actions: list[int] = []
        self._prompt_action: int | None = None  # None when the decision is due

    def run_loop(self, policy_spec: str, log_path: Path) -> None:
        """Print `policy_spec` and `log_path`, then execute lines until "stop", "quit" or the end of the input.

        Raises `InputError` at the first invalid line unless stdin is a terminal.
        """
        self._print(f"Policy: {policy_spec}. Type help for the commands.")
        self._print(f"Each step is saved. To resume later, add --log {quote(str(log_path))}")
        for number, result in enumerate(self._advisor.history, 1):
            self._print(f"Resumed {number}. {result.instruction}: {result.description}")
        self._start_turn()
        while True:
            try:
                line = input(self._format_prompt()).strip()
            except EOFError:
                return
            except UnicodeDecodeError as error:
                raise InputError(f"The input is not {error.encoding} text, so no decision was made.") from None
            try:
                if self._execute_line(line):
                    return
            except (InputError, OSError) as error:
                reason = shorten(str(error), 400, placeholder=" …")
                if not sys.stdin.isatty():  # the remaining lines assume that this one was accepted
                    message = f"Refused {line!r:.80}: {reason} No further input was read, and no decision was made."
                    raise InputError(message) from None
                self._print(f"Refused: {reason} Nothing has changed.")

    def _execute_line(self, line: str) -> bool:
        """Execute `line`, and return whether it ends the dialogue. An outcome's name shadows a command."""
        command = fold_text(line).removeprefix("/")
        if self._prompt_action is not None and self._is_outcome(self._prompt_action, line):
            self._record_result(self._prompt_action, line)
        elif command == "stop" or (not line and self._prompt_action is None):
            self._advisor.stop()
            self._print(f"Decision: {self._format_verdict()}\n{self._format_totals()}.")
            return True
        elif command in ("quit", "exit"):
            return True
        elif command == "undo":
            self._advisor.undo()
            self._start_turn()
        elif command == "help":
            self._print(HELP)
        elif command == "list":
            self._print("; ".join(self._model.experiments))
        elif (action := self._find_experiment(line)) is not None:
            self._advisor.prepare_experiment(line)
            self._prompt_action = action
        else:
            self._record_result(*self._parse_assignment(line))
        return False

    def _parse_assignment(self, line: str) -> tuple[int, str]:
        """Return the action and the result in NAME = RESULT. NAME may contain "=", and defaults to the prompt's."""
        for index, character in enumerate(line):
            if character == "=" and (action := self._find_experiment(line[:index].strip())) is not None:
                return action, line[index + 1 :].strip()
        if self._prompt_action is None or "=" in line:
            self._advisor.find_action(line.partition("=")[0].strip())  # raises an error that suggests a name
        if self._prompt_action is None:
            raise InputError(f"{line!r} is not an experiment.")
        return self._prompt_action, line

    def _record_result(self, action: int, text: str) -> None:
        if not text and not self._codec.is_deferred(action):
            raise InputError("Type the result, or ? if it is missing.")
        is_missing = fold_text(text) in MISSING_MARKERS and not self._is_outcome(action, text)
        try:
            self._advisor.observe_strictly(action, None if is_missing or not text else text)
        except ImpossibleOutcomeError as error:
            raise InputError(f"{error} Check it, or undo an earlier result.") from None
        result = self._advisor.history[-1]
        self._print(f"Saved. {result.instruction}: {result.description}")
        self._start_turn()

    def _is_outcome(self, action: int, text: str) -> bool:
        if self._codec.is_deferred(action):
            return not text
        with suppress(InputError):
            self._codec.parse_outcome(action, text)
            return True
        return False

    def _find_experiment(self, text: str) -> int | None:
        for number, action in enumerate(self._listed_actions, 1):
            if fold_text(text) in (f"#{number}", fold_text(self._model.instruct(self._advisor.state, action))):
                return action
        with suppress(InputError):
            if (action := self._advisor.find_action(text)) < len(self._model.experiments):
                return action
        return None

    def _start_turn(self) -> None:
        """Print the belief and the options, and move the prompt to the recommended experiment."""
        options = self._advisor.options()
        self._listed_actions = [option.action for option in options]
        self._prompt_action = None if self._advisor.is_decision_due else options[0].action
        self._print(f"\nAfter {self._format_totals()}:")
        self._print_belief()
        if self._prompt_action is None:
            reason = "The experiments have ended" if self._advisor.done else "Recommended: stop"
            self._print(f"{reason}. The decision is {self._format_verdict()}")
        else:
            self._print(f"Recommended: {options[0].instruction}")
        if options:
            names = [shorten(option.instruction, 60, placeholder=" …") for option in options]
            width = max(map(len, [*names, "experiment"]))
            self._print(f"     {'experiment':<{width}}  gain (nats)      cost")
            for number, (name, option) in enumerate(zip(names, options, strict=True), 1):
                self._print(f"  #{number} {name:<{width}}  {option.information:11.3g}  {option.cost:8.4g}")

    def _print_belief(self) -> None:
        names, probabilities = self._codec.marginal_names, self._model.marginals(self._advisor.state)[0]
        top_indices = np.argsort(-probabilities, kind="stable")[:MAX_BELIEF_ROWS]
        width = max(len(names[i]) for i in top_indices)
        for i in top_indices:
            bar = "#" * round(BAR_WIDTH * float(probabilities[i]))
            self._print(f"  {names[i]:<{width}} {_format_percent(probabilities[i]):>7} {bar}".rstrip())
        if len(names) > MAX_BELIEF_ROWS:
            self._print(f"  and {len(names) - MAX_BELIEF_ROWS:,} no more likely")

    def _format_totals(self) -> str:
        rounds = "" if self._advisor.round_count is None else f" and {self._advisor.round_count} round(s)"
        return f"{self._advisor.experiment_count} experiment(s){rounds}, at a cost of {self._advisor.cost:g}"

    def _format_verdict(self) -> str:
        decision, description, error, loss = self._advisor.verdict()
        if self._codec.decision_names and error > 1 - 1e-9:  # such as a referral, which no hypothesis makes the best
            return f"{description} (expected loss {loss:.4g})."
        mean = "mean " if np.ndim(decision) else ""  # over people, or over the cells of a field
        return f"{description}, with {mean}error probability {_format_percent(error)} (expected loss {loss:.4g})."

    def _format_prompt(self) -> str:
        if (action := self._prompt_action) is None:
            return f"Enter to accept, or undo{', or name an experiment' if self._listed_actions else ''}> "
        name = self._model.instruct(self._advisor.state, action)
        choices = ["Enter when done"] if self._codec.is_deferred(action) else self._codec.list_choices(action)
        return f"{name} [{shorten(' / '.join(choices), 70, placeholder=' …')}]> " if choices else f"{name}> "


def _format_percent(probability: float) -> str:
    """Format `probability` as a percentage that is 0.0% or 100.0% only for exactly 0 or 1."""
    if 0 < probability < 0.001:
        return f"{100 * probability:.1g}%"
    return ">99.9%" if 0.999 < probability < 1 else f"{probability:.1%}"
