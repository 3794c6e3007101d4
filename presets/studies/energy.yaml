# One planned test of whether EMIX's energy term raises the final win rate. It has the recipe of the study `claim`.
# No other result and no tuning uses these seeds. A run's score is its last checkpoint's win rate on 1,000 episodes.
# The test is Mann-Whitney's, two-sided, at the 5% level. It is made once, when all 160 runs have ended.
# If the term helps, a control follows that replaces it by its own running mean, which knows nothing of surprise.
map: 5m_vs_6m
algo: emix
beta: [0.01, 0]
agent: gru
first_seed: 2000
seeds: 80
