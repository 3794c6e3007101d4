limit: 300
terrain: spine_yard
border: 2
allies:
  - {unit: stalker, count: 1, at: [11.1208, 10.338]}
  - {unit: stalker, count: 1, at: [16.976, 10.3662]}
enemies:
  - unit: spine_crawler
    positions: [[14, 20]]
enemy_order: {kind: none}
