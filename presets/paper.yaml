# The published protocol. Later sections win: all, the task, the back end, the method.
all:
  seed: 0
  device: auto
  threads: null
  steps: 2_000_000
  envs: 1
  test_every: 10_000
  test_episodes: 32
  time_limit: auto
  hidden_size: 64
  discount: 0.99
  td_lambda: 0
  optimiser: rmsprop
  learning_rate: 5e-4
  final_rate_share: 1
  grad_clip: 10
  target_every: 200
  batch_episodes: 32
  updates_per_episode: 1
  buffer_episodes: 5000
  buffer_gb: null
  skip_dead_agents: false
  epsilon_start: 1
  epsilon_end: 0.05
  epsilon_steps: 50_000
  mixer_embedding: 32
  hypernet_width: 64
  beta: 0.01
  target_mixers: 2
  surprise_width: 256
  sigma: features
  alpha: 0.015
  density_floor: 0.1
  density_memory: 100
tasks:
  predator_prey: &predator_prey {steps: 1_000_000}
  predator_prey_easy: *predator_prey
  predator_prey_punish: *predator_prey
  predator_prey_hard: *predator_prey
backends: {}
methods:
  coma:
    envs: 8
    batch_episodes: 8
    td_lambda: 0.8
    epsilon_start: 0.5
    epsilon_end: 0.01
    epsilon_steps: 100_000
    critic_width: 128
    critic_rate: 5e-4
    critic_steps: null
    entropy_bonus: 0
