# Whether minimising surprise makes a team robust. The script `focus` is held out of the pool.
map: [so_many_baneling, 2s3z, 5m_vs_6m]
algo: [emix, emix-grounded, qmix]
opponent: [default, nearest+kite+spread]
seeds: 5
