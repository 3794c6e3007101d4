limit: 150
terrain: arena
border: 2
allies:
  - {unit: marine, count: 1, at: [13, 12]}
  - {unit: marine, count: 1, at: [19, 12]}
enemies:
  - {unit: zealot, count: 1, at: [16, 19]}
enemy_order: {kind: attack_move, segment: [[13, 12], [19, 12]]}
