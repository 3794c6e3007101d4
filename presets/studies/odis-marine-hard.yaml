# ODIS's task set marine-hard (Zhang et al., 2023): one agent trains on three maps, and is scored on others too.
map: 3m+5m_vs_6m+9m_vs_10m
test_map: 4m+5m+10m+12m+7m_vs_8m+8m_vs_9m+10m_vs_11m+10m_vs_12m+13m_vs_15m
algo: [emix, qmix]
seeds: 5
