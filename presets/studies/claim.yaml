# Whether EMIX beats QMIX on the two maps where five seeds gave it a lead, and whether the energy term is the cause.
# No other result and no tuning uses these seeds. A run's score is its last checkpoint's win rate on 1,000 episodes.
# Each pair of methods is tested on each map, and a difference counts if its p is under 0.05 after adjusting for all six.
map: [5m_vs_6m, 3s_vs_4z]
algo: [emix, qmix]
beta: [0.01, 0]
agent: gru
first_seed: 1000
seeds: 30
