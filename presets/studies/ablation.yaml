# The paper's Figure 3: EMIX with and without the energy operator, on the two maps that its text names.
map: [so_many_baneling, 5m_vs_6m]
algo: [emix, twinqmix, qmix]
agent: gru
seeds: 5
