# python -m rl_zoo3.train --algo dqn --env AHT-v0 --gym-packages ahtenv --eval-freq -1 --conf-file rl_zoo.yml
# The settings of sb3-dqn. Generated from agents/dqn/settings.toml by benchmarks/rl_zoo.py.
# RL Zoo's evaluation env ignores the env_kwargs here. To evaluate during training, replace --eval-freq -1 with
# --eval-env-kwargs "observation:'action_features'", or omit it on AHT-v0.

AHT-v0:
  env_kwargs: {"observation": "full", "reward_shaping": true}
  n_timesteps: 409600
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "MlpPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.95
  gradient_steps: 2
  buffer_size: 100000
  exploration_fraction: 0.2
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 50.0, 'lowest': -np.inf}"

AHTStopping-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 122880
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 100000
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

AHTSwitching-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 122880
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.9
  gradient_steps: 2
  buffer_size: 100000
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

NoisySearch-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

AnomalyDetection-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.5
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -np.inf}"

ActiveLearning-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

GroupTesting-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

GroupTestingPlate-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"

Tracking-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 122880
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.35}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.93
  gradient_steps: 2
  buffer_size: 100000
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -np.inf}"

WBAN-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.5
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -np.inf}"

WBANDaily-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 122880
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.03, 'weight_noise': 0.1}, activation_fn=nn.SiLU)"
  batch_size: 512
  gamma: 0.85
  gradient_steps: 2
  buffer_size: 100000
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 20.0, 'lowest': -np.inf}"

SourceLocalization-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 51200
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.0, 'weight_noise': 0.3}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.5
  gradient_steps: 2
  buffer_size: 51200
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 20.0, 'lowest': -np.inf}"

BoundaryDetection-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 51200
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.0, 'weight_noise': 0.3}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.5
  gradient_steps: 2
  buffer_size: 51200
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 20.0, 'lowest': -np.inf}"

PlumeSearch-v0:
  env_kwargs: {"observation": "action_features", "reward_shaping": true}
  n_timesteps: 61440
  n_envs: 8
  learning_rate: "lin_0.003"
  policy: "ahtenv.sb3.policies.ActionScoringPolicy"
  policy_kwargs: "dict({'net_arch': [64, 64], 'optimizer_kwargs': {'fused': True}, 'random_action_rate': 0.1, 'weight_noise': 0.2}, activation_fn=nn.SiLU)"
  batch_size: 256
  gamma: 0.75
  gradient_steps: 2
  buffer_size: 61440
  exploration_fraction: 0.2
  exploration_initial_eps: 0.0
  exploration_final_eps: 0.0
  learning_starts: 0
  target_update_interval: 2000
  train_freq: 16
  replay_buffer_class: "get_class_by_name('ahtenv_agents.dqn.agents.ScaledBuffer')"
  replay_buffer_kwargs: "{'unit': 4.0, 'lowest': -1.25}"
