limit: 200
terrain: open_field
border: 2
allies:
  - {unit: stalker, count: 3, at: [9, 16]}
enemies:
  - {unit: zealot, count: 4, at: [23, 16]}
enemy_order: {kind: attack_move, point: [9, 16]}
