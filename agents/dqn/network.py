"""The look-ahead Q-network, as a stable-baselines3 policy."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

import ahtenv
from ahtenv.core.arrays import Floats

from ..runs.lookahead import Lookahead

MASKED_Q_VALUE = -1e30  # finite, so that means are finite


class LookaheadQNetwork(QNetwork):
    """Maps observations to Q-values through `lookahead`. `q_net` is the value network for the successors."""

    def __init__(self, lookahead: Lookahead, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.lookahead = lookahead
        self.feature_count = lookahead.problem.get_features(lookahead.problem.start()).shape[1]
        self.q_net = torch.nn.Sequential(*create_mlp(self.feature_count, 1, self.net_arch, self.activation_fn))

    @torch.no_grad()
    def predict_values(self, features: Floats) -> Floats:
        """Return the (n, 1) output of `q_net` for the (n, F) `features`."""
        return self.q_net(torch.from_numpy(features).to(self.device)).cpu().numpy()

    def forward(self, obs: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        if torch.jit.is_tracing() or torch.compiler.is_exporting():  # type: ignore[attr-defined,no-untyped-call]
            raise RuntimeError(
                "The dqn agent's q_net cannot be traced or exported: it looks ahead through the model in "
                "NumPy. Use ahtenv_agents.make_policy(RUN, problem), or train with --agent sb3-dqn."
            )
        state = self.lookahead.problem.decode_observations(obs.detach().cpu().numpy())
        q_values = np.maximum(self.lookahead.compute_q_values(state, self.predict_values), MASKED_Q_VALUE)
        return torch.from_numpy(q_values).to(obs.device)


class LookaheadDQNPolicy(DQNPolicy):
    """`env` and `arguments` define the problem, so that a saved zip can rebuild it. `lookahead`: see `Lookahead`."""

    q_net: LookaheadQNetwork

    def __init__(
        self, *spaces_and_schedule: Any, env: str, arguments: dict[str, Any], lookahead: dict[str, Any], **options: Any
    ) -> None:
        self._definition = {"env": env, "arguments": arguments, "lookahead": lookahead}
        self.lookahead = Lookahead(ahtenv.make_problem(env, **arguments), **lookahead)
        options["activation_fn"] = torch.nn.SiLU
        super().__init__(*spaces_and_schedule, **options)

    def set_training_mode(self, mode: bool) -> None:
        """Reject stock `DQN.train`, which needs gradients of the Q-values. `LookaheadDQN` needs no mode."""
        if mode:
            raise RuntimeError(
                "stable-baselines3's DQN.learn cannot train the dqn agent: its Q-values have no gradients. "
                "Continue an unfinished run with `ahtenv train --resume`, start a longer one with "
                "`--setting steps=N`, or train with --agent sb3-dqn."
            )
        super().set_training_mode(mode)

    def make_q_net(self) -> LookaheadQNetwork:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return LookaheadQNetwork(self.lookahead, **arguments).to(self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._definition
