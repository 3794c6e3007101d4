limit: 400
terrain: plateau
border: 2
allies:
  - {unit: colossus, count: 2, at: [16, 16]}
enemies:
  - {unit: zergling, count: 64, at: [16, 9]}
enemy_order: {kind: attack_agents}
