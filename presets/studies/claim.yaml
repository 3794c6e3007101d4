# Whether EMIX beats QMIX on the two maps where five seeds gave it a lead, and whether the energy term is the cause.
# No earlier result or tuning used these seeds.
map: [5m_vs_6m, 3s_vs_4z]
algo: [emix, qmix]
beta: [0.01, 0]
agent: gru
first_seed: 1000
seeds: 30
