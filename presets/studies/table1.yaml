# The paper's Table 1: win rates on six SMAC maps.
map: [2s_vs_1sc, 3s_vs_4z, 8m_vs_9m, 10m_vs_11m, so_many_baneling, 5m_vs_6m]
algo: [emix, smirl-qmix, qmix, vdn, coma, iql]
agent: gru
seeds: 5
