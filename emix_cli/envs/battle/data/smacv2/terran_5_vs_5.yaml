limit: 200
terrain: open_field
border: 2
allies:
  - {count: 5, draw: {marine: 0.45, marauder: 0.45, medivac: 0.1}, not_all: medivac}
enemies:
  - {count: 5, like_allies: true}
starts: {reflect: 0.5, surrounded: 0.5}
enemy_order: {kind: attack_nearest}
ranges:
  marine: {sight: 9, attack: 5}
  marauder: {sight: 10, attack: 6}
  medivac: {sight: 11, attack: 4}
type_order: [marine, marauder, medivac]
observe_position: true
reward_regeneration: false
