# The paper's Table 2: returns on predator-prey. These tasks are built in, so --backend sc2 leaves them as they are.
map: [predator_prey_easy, predator_prey, predator_prey_punish, predator_prey_hard]
algo: [emix, twinqmix, smirl-qmix, qmix, vdn, coma, iql]
seeds: 5
