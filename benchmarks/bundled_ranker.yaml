# The ranker that comes with the package. docs/data.md has each source's recipe and credit.
#   python benchmarks/invented_shops.py
#   recbole-vq pretrain --config_files=benchmarks/bundled_ranker.yaml --output=runs/ranker
#   cp runs/ranker/model/ranker.safetensors recbole_vq/ranker/
# On a log that is unlike the sources, fits differ by about 3% from seed to seed. So of six fits on these sources' lists,
# the package has the one that validated best on Scientific, Office, ml-100k, S3Beauty and the shop.
model: VQRank
datasets:
  - yoochoose      # sessions with repeats and times
  - TaFeng         # baskets with repeats, in order
  - Food           # long histories with text and times
  - amazon-book    # no order
  - Health         # short histories with text and times
  - Games
  - InventedWholesale
  - InventedPantry
epochs: 3
ranker_passes: 6
pretrained_ranker: ~
