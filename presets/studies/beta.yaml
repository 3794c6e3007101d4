# The paper's Figures 4 and 5: the weight of the surprise term.
map: [2s_vs_1sc, 3s_vs_4z, 8m_vs_9m, 10m_vs_11m, so_many_baneling, 5m_vs_6m]
algo: emix
beta: [0.001, 0.01, 0.1]
agent: gru
seeds: 5
