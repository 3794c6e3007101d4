"""A small model of what an agent will see next. Its error is the agent's surprise."""

import torch
from torch import Tensor, nn


def with_action(obs: Tensor, actions: Tensor, n_actions: int) -> Tensor:
    """[..., feature] and [...] to [..., feature + action], with the action as a one-hot."""
    chosen = actions.unsqueeze(-1) == torch.arange(n_actions, device=actions.device)
    return torch.cat([obs, chosen.to(obs.dtype)], -1)


class Predictor(nn.Module):
    """It predicts the change, and starts by predicting none."""

    def __init__(self, obs_size: int, n_actions: int, width: int) -> None:
        super().__init__()
        self.hidden, self.change = nn.Linear(obs_size + n_actions, width), nn.Linear(width, obs_size)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)

    def forward(self, obs_and_action: Tensor, change: Tensor) -> Tensor:
        """The squared error over all features, [...]. An agent that dies sees zeros next, which is a large change."""
        error = self.change(self.hidden(obs_and_action).relu_()) - change
        surprise: Tensor = torch.linalg.vecdot(error, error)
        return surprise

    @torch.no_grad()
    def errors(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        """As `forward`, but with no gradient, and so with fewer passes over the observations."""
        on_obs, on_action = self.hidden.weight.tensor_split([obs.shape[-1]], 1)
        hidden = (on_action.T + self.hidden.bias).index_select(0, actions.flatten())
        hidden.addmm_(obs.flatten(0, -2), on_obs.T).relu_()
        error = (obs - next_obs).flatten(0, -2).addmm_(hidden, self.change.weight.T).add_(self.change.bias)
        norms: Tensor = torch.linalg.vector_norm(error, dim=1)
        return norms.square().view(actions.shape)
