limit: 150
terrain: lane
border: 2
allies:
  - {unit: marine, count: 10, at: [9, 16]}
enemies:
  - {unit: marine, count: 11, at: [23, 16]}
enemy_order: {kind: attack_move, point: [9, 16]}
