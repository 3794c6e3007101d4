# The published protocol. Later sections win: all, the task, the back end. A method's own defaults win over all.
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
  play_ahead: false
  epsilon_start: 1
  epsilon_end: 0.05
  epsilon_steps: 50_000
tasks:
  predator_prey: &predator_prey {steps: 1_000_000}
  predator_prey_easy: *predator_prey
  predator_prey_punish: *predator_prey
  predator_prey_hard: *predator_prey
backends: {}
