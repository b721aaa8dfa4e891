"""Training checkpoints without pickles: the networks, the optimizer, any replay buffer and the counters."""

from pathlib import Path

import numpy as np
import torch

from ahtenv import InputError

from ..runs.directory import TensorFile
from ..schemas import CheckpointMetadata, ReplayCheckpointMetadata
from .agents import Algorithm

_COUNTERS = ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate")
_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones")


def save_checkpoint(agent: Algorithm, path: Path) -> None:
    """Write the training state of `agent` to `path` atomically."""
    arrays = {f"policy/{name}": tensor.cpu().numpy() for name, tensor in agent.policy.state_dict().items()}
    for index, moments in agent.policy.optimizer.state_dict()["state"].items():
        arrays |= {f"optimizer/{index}/{name}": tensor.cpu().numpy() for name, tensor in moments.items()}
    metadata = {name: getattr(agent, name) for name in _COUNTERS if hasattr(agent, name)}
    if buffer := getattr(agent, "replay_buffer", None):
        arrays |= {f"replay/{name}": getattr(buffer, name)[: buffer.size()] for name in _REPLAY_ARRAYS}
        metadata |= {"pos": buffer.pos, "full": buffer.full}
    TensorFile(arrays, metadata).write_file(path)


def load_checkpoint(agent: Algorithm, path: Path) -> None:
    """Restore `agent` from `path`. Raises `InputError` if the file is corrupt or is another agent's."""
    buffer = getattr(agent, "replay_buffer", None)
    arrays, metadata = TensorFile.read_file(path, ReplayCheckpointMetadata if buffer else CheckpointMetadata)
    policy_state, optimizer_state = {}, agent.policy.optimizer.state_dict()
    try:
        for key, array in arrays.items():
            match key.split("/"):
                case ["policy", name]:
                    policy_state[name] = torch.tensor(array)
                case ["optimizer", index, name]:
                    optimizer_state["state"].setdefault(int(index), {})[name] = torch.tensor(array)
                case ["replay", name]:
                    getattr(buffer, name)[: len(array)] = array
        agent.policy.load_state_dict(policy_state)
        agent.policy.optimizer.load_state_dict(optimizer_state)
    except (AttributeError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} does not match its run.json: {' '.join(str(error).split())}") from None
    if buffer:
        buffer.pos, buffer.full = metadata["pos"], metadata["full"]
    for name in metadata.keys() & _COUNTERS:
        setattr(agent, name, metadata[name])
    # Reseeding avoids repeating the episodes and random draws from the start of the run.
    agent.set_random_seed(int(np.random.SeedSequence([agent.seed or 0, agent.num_timesteps]).generate_state(1)[0]))
