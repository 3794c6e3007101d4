# ODIS's task set marine-easy (Zhang et al., 2023): one agent trains on three maps, and is scored on others too.
map: 3m+5m+10m
test_map: 4m+6m+7m+8m+9m+11m+12m
algo: [emix, qmix]
seeds: 5
