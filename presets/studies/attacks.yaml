# Whether minimising surprise helps a team under attack. Add `--algo emix --attack worst` to train under attack.
map: 2s3z
algo: [emix, emix-grounded, qmix]
seeds: 5
