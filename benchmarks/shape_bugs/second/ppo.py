"""Proximal policy optimisation for continuous actions, with generalised advantage estimation."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn as nn
from jaxtyping import Bool, Float
from torch import Tensor
from torch.distributions import Normal


@dataclass
class Args:
    num_envs: int = 4
    num_steps: int = 9
    obs_shape: tuple[int, ...] = (5,)
    action_shape: tuple[int, ...] = (3,)
    minibatch_size: int = 12
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip_coef: float = 0.2


def layer_init(layer, std=np.sqrt(2), bias_const=0.0):  # noqa: B008
    torch.nn.init.orthogonal_(layer.weight, std)
    torch.nn.init.constant_(layer.bias, bias_const)
    return layer


class Agent(nn.Module):
    def __init__(self, obs_dim: int, act_dim: int):
        super().__init__()
        self.critic = nn.Sequential(
            layer_init(nn.Linear(obs_dim, 16)), nn.Tanh(), layer_init(nn.Linear(16, 1), std=1.0)
        )
        self.actor_mean = nn.Sequential(
            layer_init(nn.Linear(obs_dim, 32)), nn.Tanh(), layer_init(nn.Linear(32, act_dim), 0.01)
        )
        self.actor_logstd = nn.Parameter(torch.zeros(1, act_dim))

    def get_value(self, x: Float[Tensor, "n obs"]) -> Float[Tensor, "n 1"]:
        return self.critic(x)

    def get_action(
        self, x: Float[Tensor, "n obs"], action: Float[Tensor, "n act"] | None = None
    ) -> tuple[Float[Tensor, "n act"], Float[Tensor, "n"], Float[Tensor, "n"]]:
        action_mean = self.actor_mean(x)
        probs = Normal(action_mean, torch.exp(self.actor_logstd.expand_as(action_mean)))
        if action is None:
            action = probs.sample()
        return action, probs.log_prob(action).sum(1), probs.entropy().sum(1)


@torch.no_grad()
def compute_gae(
    rewards: Float[Tensor, "steps envs"],
    values: Float[Tensor, "steps envs"],
    dones: Bool[Tensor, "steps envs"],
    next_value: Float[Tensor, "envs"],
    args: Args,
) -> Float[Tensor, "steps envs"]:
    advantages = torch.zeros_like(rewards)
    next_values = torch.cat([values[1:], next_value.unsqueeze(0)])
    lastgaelam = 0
    for t in reversed(range(rewards.shape[0])):
        nonterminal = 1.0 - dones[t].float()
        delta = rewards[t] + args.gamma * next_values[t] * nonterminal - values[t]
        lastgaelam = delta + args.gamma * args.gae_lambda * nonterminal * lastgaelam
        advantages[t] = lastgaelam
    return advantages


def ppo_loss(
    agent: Agent,
    obs: Float[Tensor, "n obs"],
    actions: Float[Tensor, "n act"],
    logprobs: Float[Tensor, "n"],
    advantages: Float[Tensor, "n"],
    returns: Float[Tensor, "n"],
    clip_coef: float,
) -> Float[Tensor, "n"]:
    _, newlogprob, entropy = agent.get_action(obs, actions)
    ratio = (newlogprob - logprobs).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    clipped = torch.clamp(ratio, 1 - clip_coef, 1 + clip_coef)
    pg_loss = torch.max(-advantages * ratio, -advantages * clipped)
    v_loss = 0.5 * (agent.get_value(obs).view(-1) - returns) ** 2
    return pg_loss - 0.01 * entropy + 0.5 * v_loss


def main() -> None:
    args = Args()
    agent = Agent(args.obs_shape[0], args.action_shape[0])
    optimizer = torch.optim.Adam(agent.parameters(), lr=3e-4, eps=1e-5)
    grid = (args.num_steps, args.num_envs)
    obs = torch.zeros(grid + args.obs_shape)
    actions = torch.zeros(grid + args.action_shape)
    logprobs, values = torch.zeros(grid), torch.zeros(grid)
    rewards, dones = torch.randn(grid), torch.rand(grid) < 0.1

    next_obs = torch.randn(args.num_envs, *args.obs_shape)
    for step in range(0, args.num_steps):
        obs[step] = next_obs
        with torch.no_grad():
            actions[step], logprobs[step], _ = agent.get_action(next_obs)
            values[step] = agent.get_value(next_obs).flatten()
        next_obs = next_obs + 0.1 * torch.randn_like(next_obs)
    advantages = compute_gae(rewards, values, dones, agent.get_value(next_obs)[:, 0], args)

    b_obs = obs.reshape((-1, *args.obs_shape))
    b_actions = actions.reshape((-1, *args.action_shape))
    flat = [t.reshape(-1) for t in (logprobs, advantages, advantages + values)]
    b_inds = torch.randperm(len(b_obs))
    for start in range(0, len(b_obs), args.minibatch_size):
        mb = b_inds[start : start + args.minibatch_size]
        loss = ppo_loss(agent, b_obs[mb], b_actions[mb], *(t[mb] for t in flat), args.clip_coef)
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main()
