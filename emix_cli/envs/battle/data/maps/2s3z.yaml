limit: 120
terrain: lane
border: 2
allies:
  - {unit: stalker, count: 2, at: [9, 16]}
  - unit: zealot
    positions: [[9.9414, 15.5054], [9.7517, 16.7517], [8.248, 16.7517]]
enemies:
  - {unit: stalker, count: 2, at: [23, 16]}
  - unit: zealot
    positions: [[23.9414, 15.5054], [23.7517, 16.7517], [22.248, 16.7517]]
enemy_order: {kind: attack_move, point: [9, 16]}
