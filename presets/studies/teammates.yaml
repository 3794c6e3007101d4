# Whether a team that trains beside a pool plays better with a stranger. The script `kite` is held out of the pool.
map: [2s3z, 5m_vs_6m, 8m_vs_9m]
algo: emix
teammates: [none, nearest+focus+spread]
seats: 2
seeds: 5
