# The paper's Table 2: returns on predator-prey. These tasks are not in the game, so they take no --backend sc2.
map: [predator_prey_easy, predator_prey, predator_prey_punish, predator_prey_hard]
algo: [emix, twinqmix, smirl-qmix, qmix, vdn, coma, iql]
seeds: 5
