limit: 180
terrain: lane
border: 2
allies:
  - {unit: marine, count: 27, at: [9, 16]}
enemies:
  - {unit: marine, count: 30, at: [23, 16]}
enemy_order: {kind: attack_move, point: [9, 16]}
