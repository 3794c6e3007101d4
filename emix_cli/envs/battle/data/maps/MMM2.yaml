limit: 180
terrain: lane
border: 2
allies:
  - {unit: marine, count: 7, at: [9, 16]}
  - unit: marauder
    positions: [[8.1692, 15.0334], [8.1689, 16.9661]]
  - {unit: medivac, count: 1, at: [9, 16]}
enemies:
  - {unit: marine, count: 8, at: [23, 16]}
  - unit: marauder
    positions: [[22.1692, 15.0334], [23, 14.3125], [24.6875, 16]]
  - {unit: medivac, count: 1, at: [23, 16]}
enemy_order: {kind: attack_move, point: [9, 16]}
