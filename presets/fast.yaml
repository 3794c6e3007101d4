# The best win rate per minute. Later sections win, and a method's own defaults win over all.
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
  td_lambda: 0.6
  optimiser: muon
  learning_rate: 1.5e-3
  final_rate_share: 0.03
  grad_clip: 10
  target_every: 12
  batch_episodes: 16
  updates_per_episode: 0.125
  buffer_episodes: 1000
  buffer_gb: 2
  skip_dead_agents: true
  play_ahead: true
  epsilon_start: 1
  epsilon_end: 0.03
  epsilon_steps: 50_000
tasks:
  2s3z: {agent: set}
  so_many_baneling: {steps: 350_000}
  # Even or uphill fights: longer runs, and more exploring.
  10m_vs_11m: {steps: 400_000, epsilon_steps: 100_000}
  8m_vs_9m: {agent: set, steps: 500_000, epsilon_steps: 125_000}
  5m_vs_6m: {agent: set, steps: 1_100_000, epsilon_steps: 400_000, updates_per_episode: 0.1, buffer_episodes: 2000}
  25m: &harder {steps: 800_000, epsilon_steps: 200_000}
  3s5z: {<<: *harder, agent: set}
  1c3s5z: *harder
  2c_vs_64zg: *harder
  27m_vs_30m: &hardest {<<: *harder, steps: 2_000_000}
  3s5z_vs_3s6z: {<<: *hardest, agent: set}
  6h_vs_8z: {<<: *hardest, agent: set}
  MMM2: {<<: *hardest, agent: set}
  corridor: {<<: *hardest, agent: set}
  # Long episodes: more and smaller updates.
  3s_vs_3z: &kiting {steps: 600_000, envs: 16, batch_episodes: 8, updates_per_episode: 0.3, td_lambda: 0.8}
  3s_vs_4z: *kiting
  3s_vs_5z: {<<: *kiting, steps: 1_500_000}
  # SMACv2 draws its teams anew each episode, so what is learnt about one unit must serve for all.
  protoss_5_vs_5: &drawn {agent: set, steps: 1_500_000, epsilon_steps: 150_000, buffer_episodes: 2000}
  protoss_10_vs_10: *drawn
  # Large episodes: a smaller store keeps the whole process under 2 GB.
  protoss_10_vs_11: &large {<<: *drawn, buffer_gb: 0.8}
  protoss_20_vs_20: *large
  protoss_20_vs_23: *large
  terran_5_vs_5: *drawn
  terran_10_vs_10: *large
  terran_10_vs_11: *large
  terran_20_vs_20: *large
  terran_20_vs_23: *large
  zerg_5_vs_5: {<<: *drawn, steps: 3_000_000}
  zerg_10_vs_10: *large
  zerg_10_vs_11: *large
  zerg_20_vs_20: *large
  zerg_20_vs_23: *large
  predator_prey: &hunt {steps: 250_000, envs: 8, batch_episodes: 8, updates_per_episode: 0.3, buffer_episodes: 500}
  predator_prey_easy: *hunt
  # If exploring ends early, predators learn never to catch. Short returns keep its penalties out of the targets.
  predator_prey_punish: &punished {<<: *hunt, steps: 500_000, epsilon_steps: &long_search 450_000, discount: 0.9, td_lambda: 0}
  predator_prey_hard: *punished
  # Any task named by --env. Its time limit is bootstrapped, and at a discount of 0.99 early values mislead a short run.
  # Its steps cost more, so each earns more updates.
  outside: &outside {steps: 100_000, discount: 0.9, epsilon_steps: 20_000, updates_per_episode: 0.25, test_episodes: 32}
  # Any task named by a Gymnasium id. Those pay little and rarely, and QMIX learns nothing from the raw rewards.
  gymnasium:
    <<: *outside
    steps: 500_000
    standardise_rewards: true
    batch_episodes: 32
    buffer_episodes: 5000
    epsilon_end: 0.1
    epsilon_steps: 200_000
    test_episodes: 64
  # Touches are rare, so keep every episode and go on exploring.
  particle_world: {<<: *outside, steps: 150_000, buffer_episodes: 6000, epsilon_end: 0.1}
# The set agent learns about every enemy from each one, so it needs fewer steps than a task's section gives any other.
with_the_set_agent:
  2s3z: {steps: 250_000}
  8m_vs_9m: {steps: 400_000, epsilon_steps: 70_000}
  MMM2: {steps: 600_000, epsilon_steps: 90_000}
  3s5z: {steps: 500_000, epsilon_steps: 60_000}
  3s5z_vs_3s6z: {steps: 1_600_000, epsilon_steps: 150_000, envs: 16, batch_episodes: 8, updates_per_episode: 0.25}
  6h_vs_8z: {steps: 1_400_000}
  corridor: {steps: 950_000, epsilon_steps: 40_000, envs: 16, batch_episodes: 8, updates_per_episode: 0.2, agent_averaging: 0.04}
  # A policy for five units already plays twenty fairly well, and its steps cost a fraction as much.
  # protoss_10_vs_10 won less with a warm-up than without.
  protoss_10_vs_11: &protoss {warm_up_map: protoss_5_vs_5, warm_up_map_steps: 1_500_000, steps: 1_800_000}
  protoss_20_vs_20: &protoss_20 {<<: *protoss, steps: 1_600_000}
  protoss_20_vs_23: *protoss_20
  terran_10_vs_10: &terran {<<: *protoss, warm_up_map: terran_5_vs_5}
  terran_10_vs_11: *terran
  terran_20_vs_20: &terran_20 {<<: *terran, steps: 1_600_000}
  terran_20_vs_23: *terran_20
  zerg_10_vs_10: &zerg {warm_up_map: zerg_5_vs_5, warm_up_map_steps: 3_000_000, steps: 3_300_000}
  zerg_10_vs_11: *zerg
  zerg_20_vs_20: &zerg_20 {<<: *zerg, steps: 3_100_000}
  zerg_20_vs_23: *zerg_20
# These are part of a method's own defaults. Its section for a task takes the place of that for the set agent.
methods:
  coma:
    tasks:
      # A hunt's episodes are long, so its budget holds few of them, and each must earn an update of its own.
      # A catch pays at once, and short returns keep other predators' luck out of the critic's targets.
      predator_prey: &coma_hunt
        {envs: 1, batch_episodes: 1, optimiser: adam, learning_rate: 1.0e-3, id_rate_factor: 1, discount: 0.7,
         td_lambda: 0, entropy_bonus: 0.1, duelling_critic: false, shuffle_critic_steps: false}
      predator_prey_easy: *coma_hunt
      # Unless the policy keeps trying, it gives up catching before the critic has learned when a catch pays.
      predator_prey_punish: &coma_punished {<<: *coma_hunt, entropy_bonus: 0.4, epsilon_start: 1, epsilon_steps: *long_search}
      predator_prey_hard: *coma_punished
  mappo: &ppo
    # The set agent needs few passes over small batches. With such short returns, a critic that values a dead agent by
    # its id alone teaches each agent to save itself.
    with_the_set_agent:
      {envs: 16, batch_episodes: 16, epochs: 3, td_lambda: 0.8, value_after_death: teammates, entropy_bonus: 0.01,
       learning_rate: 2.0e-3, critic_rate: 1.0e-3, final_rate_share: 0.1}
    # SMACv2's drawn teams need the usual large batches.
    tasks:
      {protoss_5_vs_5: {}, protoss_10_vs_10: {}, protoss_10_vs_11: {}, protoss_20_vs_20: {}, protoss_20_vs_23: {},
       terran_5_vs_5: {}, terran_10_vs_10: {}, terran_10_vs_11: {}, terran_20_vs_20: {}, terran_20_vs_23: {},
       zerg_5_vs_5: {}, zerg_10_vs_10: {}, zerg_10_vs_11: {}, zerg_20_vs_20: {}, zerg_20_vs_23: {}}
  ippo: *ppo
  # Like the set agent, it needs fewer steps than the GRU here.
  mat: {tasks: {2s3z: {steps: 250_000}}}
backends:
  sc2: {envs: 4, test_episodes: 32}
