"""A stable-baselines3 policy for observation="action_features"."""

from typing import Any, Self, cast

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn
from torch.nn.functional import softplus

from ..action_features import INDEX, get_summary_size, has_action_features, score_actions
from ..core.errors import InputError
from ..core.validation import check_number

MASKED_LOGIT = -1e8
LOGIT_GAIN = 10.0  # the scores of good actions differ by a few percent


class ActionScoringPolicy(BasePolicy):
    """Scores every action with one shared network, and selects only among the available actions.

    Use it as `DQN(ActionScoringPolicy, env)`, or with PPO or A2C. Raises `InputError` unless `env` has
    observation="action_features". Do not normalize those observations: they hold the mask.
    """

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """Instantiate the subclass for the calling algorithm. Only the on-policy ones pass `use_sde`."""
        subclass = ScoringActorCriticPolicy if "use_sde" in options else ScoringDQNPolicy
        return super().__new__(cast(type[Self], subclass) if cls is ActionScoringPolicy else cls)


class ScoringQNetwork(QNetwork):
    """The Q-values of `score_actions`. An unavailable action has a constant value below the others."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.action_count = int(self.action_space.n)
        self.q_net = _build_network(self, INDEX, self.net_arch, self.activation_fn)

    def forward(self, obs: PyTorchObs) -> Tensor:
        values, mask, actions = score_actions(obs, self.action_count, self.q_net, softplus)
        return _scatter_values(values, mask, actions, self.action_count, values.detach().amin(1, keepdim=True) - 1)


class ScoringDQNPolicy(ActionScoringPolicy, DQNPolicy):
    """The form of `ActionScoringPolicy` for DQN.

    SB3's ε-greedy rule ignores the mask, so this policy also explores by itself unless `deterministic`. It adds
    Gaussian noise of standard deviation `weight_noise` to the network's output, and takes a random available action
    with probability `random_action_rate`.
    """

    q_net: ScoringQNetwork

    def __init__(
        self, *arguments: Any, random_action_rate: float = 0.1, weight_noise: float = 0.2, **options: Any
    ) -> None:
        self.random_action_rate = check_number("random_action_rate", random_action_rate, 0, 1)
        self.weight_noise = check_number("weight_noise", weight_noise, 0)
        options.setdefault("activation_fn", nn.SiLU)
        super().__init__(*arguments, **options)

    def make_q_net(self) -> ScoringQNetwork:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return ScoringQNetwork(**arguments).to(self.device)

    def _predict(self, obs: PyTorchObs, deterministic: bool = True) -> Tensor:
        def compute_outputs(summary: Tensor) -> Tensor:
            outputs = self.q_net.q_net(summary)
            return outputs if deterministic else outputs + self.weight_noise * torch.randn_like(outputs)

        values, mask, actions = score_actions(obs, self.q_net.action_count, compute_outputs, softplus)
        if not deterministic:
            is_random = torch.rand_like(values[:, :1]) < self.random_action_rate
            values = torch.where(is_random, torch.rand_like(values), values)
        return actions.gather(1, values.masked_fill(~mask, -torch.inf).argmax(1, keepdim=True))[:, 0].long()

    def _get_constructor_parameters(self) -> dict[str, Any]:
        exploration = {"random_action_rate": self.random_action_rate, "weight_noise": self.weight_noise}
        return super()._get_constructor_parameters() | exploration


class ScoringExtractor(nn.Module):
    """SB3's `MlpExtractor` for `policy`, whose latent vectors are the logits and the value themselves."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        super().__init__()
        sizes = policy.net_arch if isinstance(policy.net_arch, dict) else dict.fromkeys(("pi", "vf"), policy.net_arch)
        self.policy_net = _build_network(policy, INDEX, sizes["pi"], policy.activation_fn)
        self.value_net = _build_network(policy, 1, sizes["vf"], policy.activation_fn)
        self.action_count = int(cast(spaces.Discrete[Any], policy.action_space).n)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        values, mask, actions = score_actions(observations, self.action_count, self.policy_net, softplus)
        fill_values = torch.full_like(values[:, :1], MASKED_LOGIT)
        return _scatter_values(LOGIT_GAIN * values, mask, actions, self.action_count, fill_values)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.value_net(observations[:, : get_summary_size(observations.shape[1], self.action_count)])


class ScoringActorCriticPolicy(ActionScoringPolicy, ActorCriticPolicy):
    """The form of `ActionScoringPolicy` for PPO and A2C. The critic reads only the summary."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.setdefault("activation_fn", nn.SiLU)
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = ScoringExtractor(self)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]


def _build_network(model: Any, output_size: int, hidden_sizes: list[int], activation: type[nn.Module]) -> nn.Sequential:
    """Return a perceptron from the summary in the observations of `model` to `output_size` outputs near 0."""
    if not has_action_features(model.observation_space, model.action_space):
        raise InputError('ActionScoringPolicy needs an env with observation="action_features".')
    summary_size = get_summary_size(model.observation_space.shape[0], int(model.action_space.n))
    *layers, head = cast(list[nn.Linear], create_mlp(summary_size, output_size, hidden_sizes, activation))
    head.weight.data *= 0.1
    nn.init.zeros_(head.bias)
    return nn.Sequential(*layers, head)


def _scatter_values(values: Tensor, mask: Tensor, actions: Tensor, action_count: int, fill_values: Tensor) -> Tensor:
    """Return (n, `action_count`) `values` of the listed `actions` in `mask`, and (n, 1) `fill_values` elsewhere."""
    values = torch.where(mask, values, fill_values)
    if values.shape[1] == action_count:
        return values
    return fill_values.repeat(1, action_count).scatter_(1, actions.long(), values)
