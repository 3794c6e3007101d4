limit: 200
terrain: open_field
border: 2
allies:
  - {count: 20, draw: {stalker: 0.45, zealot: 0.45, colossus: 0.1}}
enemies:
  - {count: 20, like_allies: true}
starts: {reflect: 0.5, surrounded: 0.5}
enemy_order: {kind: attack_nearest}
ranges:
  stalker: {sight: 10, attack: 6}
  zealot: {sight: 9, attack: 2}
  colossus: {sight: 10, attack: 7}
type_order: [stalker, zealot, colossus]
observe_position: true
reward_regeneration: false
