limit: 170
terrain: lane
border: 2
allies:
  - {unit: stalker, count: 3, at: [9, 16]}
  - unit: zealot
    positions: [[8, 15.5], [9.5, 17], [9, 18], [7.5, 16.5], [8.5, 17]]
enemies:
  - {unit: stalker, count: 3, at: [23, 16]}
  - unit: zealot
    positions: [[22, 15.5], [23.5, 17], [23, 18], [21.5, 16.5], [22.5, 17], [21, 15.5]]
enemy_order: {kind: attack_move, point: [9, 16]}
