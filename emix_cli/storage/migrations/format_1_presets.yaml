# The presets that format 1 was stored with. They tell what its users varied, so they never change.
fast:
  all:
    seed: 0
    device: auto
    threads: null
    steps: 400_000
    envs: 32
    test_every: null
    test_episodes: 64
    time_limit: auto
    hidden_size: 64
    discount: 0.99
    td_lambda: 0.7
    optimiser: adam
    learning_rate: 2e-3
    final_rate_share: 0.03
    grad_clip: 10
    target_every: 10
    batch_episodes: 16
    updates_per_episode: 0.25
    buffer_episodes: 1000
    buffer_gb: 2
    skip_dead_agents: true
    epsilon_start: 1
    epsilon_end: 0.02
    epsilon_steps: 50_000
  tasks:
    so_many_baneling: {steps: 300_000}
    5m_vs_6m: &hard {steps: 600_000, epsilon_steps: 200_000}
    8m_vs_9m: *hard
    10m_vs_11m: *hard
    25m: &harder {<<: *hard, steps: 800_000}
    3s5z: *harder
    1c3s5z: *harder
    2c_vs_64zg: *harder
    27m_vs_30m: &hardest {<<: *hard, steps: 2_000_000}
    3s5z_vs_3s6z: *hardest
    6h_vs_8z: *hardest
    MMM2: *hardest
    corridor: *hardest
    3s_vs_3z: &kiting {steps: 700_000, envs: 16, batch_episodes: 8, updates_per_episode: 1, td_lambda: 0.8, target_every: 20}
    3s_vs_4z: *kiting
    3s_vs_5z: {<<: *kiting, steps: 1_500_000}
    predator_prey: &hunt {steps: 250_000, envs: 8, batch_episodes: 8, updates_per_episode: 0.5, buffer_episodes: 500}
    predator_prey_easy: *hunt
    predator_prey_punish: &punished {<<: *hunt, steps: 500_000, epsilon_steps: 450_000, discount: 0.9, td_lambda: 0}
    predator_prey_hard: *punished
    particle_world: {steps: 150_000, buffer_episodes: 6000, discount: 0.9, epsilon_steps: 20_000, epsilon_end: 0.1, test_episodes: 32}
    outside: {steps: 100_000, discount: 0.9, epsilon_steps: 20_000, test_episodes: 32}
  backends:
    sc2: {envs: 4, test_episodes: 32}
  methods:
    qmix: {mixer_embedding: 32, hypernet_width: 64}
    emix: {mixer_embedding: 32, hypernet_width: 64, beta: 0.01, target_mixers: 2, surprise_width: 32, sigma: features}
    twinqmix: {mixer_embedding: 32, hypernet_width: 64, beta: 0.01, target_mixers: 2, surprise_width: 32, sigma: features}
    smirl-qmix: {mixer_embedding: 32, hypernet_width: 64, alpha: 0.015, density_floor: 0.1, density_memory: 100}
    coma:
      envs: 16
      batch_episodes: 16
      td_lambda: 0.5
      final_rate_share: 0.3
      epsilon_start: 0.05
      target_every: 16
      critic_width: 128
      critic_rate: 2e-3
      critic_steps: 8
      entropy_bonus: 0.1
paper:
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
  tasks:
    predator_prey: &predator_prey {steps: 1_000_000}
    predator_prey_easy: *predator_prey
    predator_prey_punish: *predator_prey
    predator_prey_hard: *predator_prey
  backends: {}
  methods:
    qmix: {mixer_embedding: 32, hypernet_width: 64}
    emix: {mixer_embedding: 32, hypernet_width: 64, beta: 0.01, target_mixers: 2, surprise_width: 256, sigma: features}
    twinqmix: {mixer_embedding: 32, hypernet_width: 64, beta: 0.01, target_mixers: 2, surprise_width: 256, sigma: features}
    smirl-qmix: {mixer_embedding: 32, hypernet_width: 64, alpha: 0.015, density_floor: 0.1, density_memory: 100}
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
