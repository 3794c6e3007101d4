# The best win rate per minute. Later sections win: all, the task, the back end, the method.
all:
  seed: 0
  device: auto
  threads: null
  steps: 500_000
  envs: 32
  test_every: null
  test_episodes: 64
  time_limit: auto
  hidden_size: 64
  discount: 0.99
  td_lambda: 0.6
  optimiser: adam
  learning_rate: 2e-3
  final_rate_share: 0.05
  grad_clip: 10
  target_every: 20
  batch_episodes: 32
  updates_per_episode: 0.125
  buffer_episodes: 2000
  buffer_gb: 2
  skip_dead_agents: true
  epsilon_start: 1
  epsilon_end: 0.02
  epsilon_steps: 50_000
  mixer_embedding: 32
  hypernet_width: 64
  beta: 0.01
  target_mixers: 2
  surprise_width: 32
  sigma: features
  alpha: 0.03
  density_floor: 0.1
  density_memory: 100
tasks: {}
backends:
  sc2: {envs: 4, test_episodes: 32}
methods:
  coma:
    envs: 8
    batch_episodes: 8
    td_lambda: 0.8
    learning_rate: 1e-3
    epsilon_start: 0.5
    epsilon_end: 0.01
    epsilon_steps: 100_000
    target_every: 40
    critic_width: 128
    critic_rate: 1e-3
    critic_steps: 4
