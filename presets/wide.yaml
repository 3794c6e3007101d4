# For a GPU and many cores. Later sections win, and a method's own defaults win over all.
# Batches and the store count windows of `window_steps` steps, in place of episodes.
all:
  seed: 0
  device: auto
  threads: null
  steps: 10_000_000
  envs: 1024
  window_steps: 16
  test_every: null
  test_episodes: 128
  time_limit: auto
  agent: set
  hidden_size: 64
  discount: 0.99
  td_lambda: 0.6
  optimiser: muon
  learning_rate: 1.5e-3
  final_rate_share: 0.03
  agent_averaging: 0.06
  grad_clip: 10
  target_every: 12
  batch_episodes: 64
  updates_per_episode: 0.03125
  buffer_episodes: 8192
  buffer_gb: 4
  skip_dead_agents: true
  play_ahead: true
  epsilon_start: 1
  epsilon_end: 0.03
  epsilon_steps: 150_000
tasks:
  2s3z: {steps: 1_000_000}
  protoss_5_vs_5: {steps: 2_500_000}
  predator_prey: &hunt {agent: gru}
  predator_prey_easy: *hunt
  predator_prey_punish: *hunt
  predator_prey_hard: *hunt
backends: {}
