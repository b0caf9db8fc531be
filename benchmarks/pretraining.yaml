# The sources of transfer.yaml. docs/results.md has the command.
datasets: [Health, Electronics, Electronics2014, Games, Beauty, Clothing]
epochs: 14
stopping_step: 20
valid_users: 1000
