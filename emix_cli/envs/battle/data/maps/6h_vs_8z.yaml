limit: 150
terrain: small_yard
border: 2
allies:
  - {unit: hydralisk, count: 6, at: [14.5998, 9.49]}
enemies:
  - {unit: zealot, count: 8, at: [14.41, 16.7597]}
enemy_order: {kind: attack_move, point: [14.5998, 9.49]}
