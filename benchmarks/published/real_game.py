"""Other people's win rates in StarCraft II, in percent, after 2 million steps."""

# Medians of the runs that were published with SMAC (Samvelyan et al., 2019), in game 4.6.2.
SMAC_QMIX = {
    **{"2s_vs_1sc": 99, "2s3z": 98, "3s5z": 97, "1c3s5z": 97, "10m_vs_11m": 94, "2c_vs_64zg": 44, "bane_vs_bane": 59},
    **{"5m_vs_6m": 68, "3s_vs_5z": 88, "3s5z_vs_3s6z": 1, "6h_vs_8z": 2, "27m_vs_30m": 52, "MMM2": 57, "corridor": 0},
}
# Medians of three or five public PyMARL runs, in game 4.10.
PYMARL_QMIX = {"8m": 96, "3s_vs_4z": 100, "8m_vs_9m": 66}
# The EMIX paper's Table 1.
PAPER_QMIX = {"so_many_baneling": 93}
# Means of the runs that were published with SMACv2 (Ellis et al., 2023).
SMACV2_QMIX = {
    **{"protoss_5_vs_5": 51, "terran_5_vs_5": 61, "zerg_5_vs_5": 41},
    **{"protoss_10_vs_10": 50, "terran_10_vs_10": 61, "zerg_10_vs_10": 41},
}
QMIX = SMAC_QMIX | PYMARL_QMIX | PAPER_QMIX | SMACV2_QMIX
