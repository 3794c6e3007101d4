# ODIS's task set stalker-zealot (Zhang et al., 2023): one agent trains on three maps, and is scored on others too.
map: 2s3z+2s4z+3s5z
test_map: 1s3z+1s4z+1s5z+2s5z+3s3z+3s4z+4s3z+4s4z+4s5z+4s6z
algo: [emix, qmix]
seeds: 5
