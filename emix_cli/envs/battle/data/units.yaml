# StarCraft II 4.10 at normal speed: lengths in cells, times in game seconds (16 loops), angles in degrees.
# Keys that end in _loops, and missile speeds (cells a loop), are timings of the running game as reported by
# the UniSMAC project. `as_agent` lists what differs in the copies that SMAC's maps give to the agents.
marine:
  life: 45
  radius: 0.375
  speed: 2.25
  attributes: [biological, light]
  cooldown_scale: 15
  weapon: {range: 5, scan_range: 5.5, period: 0.8608, damage: 6, hits_air: true, windup_loops: 1, hold_loops: 13}
marauder:
  life: 125
  armor: 1
  radius: 0.5625
  wall_radius: 0.375
  speed: 2.25
  attributes: [armored, biological]
  cooldown_scale: 25
  weapon:
    {effect: missile, range: 6, scan_range: 6.5, period: 1.5, damage: 10, bonus: {armored: 10},
     windup_loops: 0, hold_loops: 1, missile_speed: 0.96875, missile_extra_loops: 1}
medivac:
  life: 150
  armor: 1
  radius: 0.75
  speed: 2.5
  acceleration: 2.25
  attributes: [armored]
  locomotion: flies
  always_threatens: true
  healer: {range: 4, scan_range: 6, life_per_second: 9, energy_per_life: 0.33, min_energy: 5,
           energy_start: 50, energy_max: 200, energy_regen: 0.5625}
  as_agent: {speed: 2.75, acceleration: 2.3125}
zealot:
  life: 100
  shields: 50
  armor: 1
  radius: 0.5
  wall_radius: 0.375
  speed: 2.25
  attributes: [biological, light]
  cooldown_scale: 22
  weapon: {range: 0.1, scan_range: 5, period: 1.2, damage: 8, windup_loops: 0, hold_loops: 9, second_hit_loops: 4}
stalker:
  life: 80
  shields: 80
  armor: 1
  radius: 0.625
  wall_radius: 0.5
  speed: 2.9531
  attributes: [armored]
  cooldown_scale: 35
  weapon:
    {effect: missile, range: 6, scan_range: 6.5, period: 1.87, damage: 13, bonus: {armored: 5}, hits_air: true,
     windup_loops: 3, hold_loops: 9, missile_speed: 1, missile_extra_loops: 2, missile_offset: 0.625}
colossus:
  life: 200
  shields: 150
  armor: 1
  radius: 1
  wall_radius: 0.5625
  speed: 2.25
  attributes: [armored]
  locomotion: strides
  always_threatens: true
  cooldown_scale: 24
  weapon:
    {effect: beams, range: 7, range_slop: 0, scan_range: 7.5, period: 1.5, damage: 10, bonus: {light: 5},
     windup_loops: 3, hold_loops: 9, splash: 1.25, turret: true}
zergling:
  life: 35
  life_regen: 0.2734
  radius: 0.375
  speed: 2.9531
  attributes: [biological, light]
  cooldown_scale: 11
  weapon: {range: 0.1, scan_range: 5, period: 0.696, damage: 5, windup_loops: 3, hold_loops: 9}
baneling:
  life: 30
  life_regen: 0.2734
  radius: 0.375
  speed: 2.5
  facing: 315
  attributes: [biological]
  cooldown_scale: 1
  weapon:
    {effect: blast, range: 0.25, scan_range: 5, period: 0.833, damage: 20, bonus: {light: 15, structure: 60},
     windup_loops: 0, hold_loops: 9, splash: 2.2}
hydralisk:
  life: 90
  life_regen: 0.2734
  radius: 0.625
  wall_radius: 0.375
  speed: 2.25
  attributes: [biological, light]
  cooldown_scale: 10
  weapon:
    {effect: missile, range: 5, scan_range: 5.5, period: 0.825, damage: 12, hits_air: true,
     windup_loops: 4, hold_loops: 9, missile_speed: 1, missile_offset: 0.75}
  as_agent: {life: 80}
spine_crawler:
  life: 300
  life_regen: 0.2734
  armor: 2
  radius: 1
  speed: 0
  facing: 225
  turn_rate: 360
  attributes: [armored, biological, structure]
  weapon:
    {effect: missile, range: 7, range_slop: 0, scan_range: 7, period: 1.85, damage: 25, bonus: {armored: 5},
     windup_loops: 6, hold_loops: 9, missile_speed: 2}
