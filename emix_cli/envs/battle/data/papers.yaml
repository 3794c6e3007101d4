# The step limits of the maps of ODIS (Zhang et al., 2023) and MAIC (Yuan et al., 2022) that SMAC lacks.
# Both have 10m_vs_12m, and this limit is ODIS's. A name that doesn't spell its armies has them here.
odis:
  {4m: 75, 5m: 90, 6m: 100, 7m: 110, 9m: 120, 10m: 120, 11m: 150, 12m: 150,
   4m_vs_5m: 60, 6m_vs_7m: 80, 7m_vs_8m: 90, 9m_vs_10m: 140, 11m_vs_12m: 160, 10m_vs_12m: 160, 13m_vs_15m: 160,
   1s3z: 120, 1s4z: 130, 1s5z: 140, 2s4z: 130, 2s5z: 150, 3s3z: 140, 3s4z: 140, 4s3z: 150, 4s4z: 150, 4s5z: 160,
   4s6z: 170, 3s6z_vs_3s7z: 180, 4s5z_vs_4s6z: 180, 4s6z_vs_4s7z: 200,
   3s_vs_6z: 300, 4s_vs_5z: 200, 4s_vs_6z: 250, 4s_vs_7z: 300}
maic:
  {15m_vs_17m: 70, 15m_vs_18m: 70, 7sz: 200, 5s10z: 200, 1c3s5z_vs_1c3s6z: 150, 1c3s8z_vs_1c3s9z: 180,
   6s_vs_10z: 250, 6s_vs_11z: 250, 6s_vs_12z: 250, 3c_vs_97zg: 150, 3c_vs_98zg: 150, 3c_vs_100zg: 150,
   MMM30: 150, MMM31: 150, MMM32: 150}
armies:
  7sz: [{stalker: 7, zealot: 7}, {stalker: 7, zealot: 7}]
  MMM30: [&mmm {marine: 7, marauder: 2, medivac: 1}, {marine: 9, marauder: 3, medivac: 1}]
  MMM31: [*mmm, {marine: 8, marauder: 4, medivac: 1}]
  MMM32: [*mmm, {marine: 9, marauder: 4, medivac: 1}]
