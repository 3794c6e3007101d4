limit: 200
terrain: arena
border: 2
allies:
  - {unit: zergling, count: 20, at: [16, 11]}
  - {unit: baneling, count: 4, at: [16, 8]}
enemies:
  - {unit: zergling, count: 20, at: [16, 21]}
  - {unit: baneling, count: 4, at: [16, 24]}
enemy_order: {kind: attack_move, point: [16, 8]}
