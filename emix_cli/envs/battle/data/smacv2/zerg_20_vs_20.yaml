limit: 200
terrain: open_field
border: 2
allies:
  - {count: 20, draw: {zergling: 0.45, hydralisk: 0.45, baneling: 0.1}, not_all: baneling}
enemies:
  - {count: 20, like_allies: true}
starts: {reflect: 0.5, surrounded: 0.5}
enemy_order: {kind: attack_nearest}
ranges:
  zergling: {sight: 8, attack: 2}
  hydralisk: {sight: 9, attack: 5}
  baneling: {sight: 8, attack: 2}
type_order: [zergling, hydralisk, baneling]
observe_position: true
reward_regeneration: false
