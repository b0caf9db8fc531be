# What `recbole-vq tune --model=VQRank` searches: what matters most in the model, and the ranker above it.
learning_rate: {low: 3.0e-4, high: 1.0e-2, log: True}
temperature: {low: 0.03, high: 0.2, log: True}
hidden_dropout_prob: {low: 0.1, high: 0.7, step: 0.1}
ranker_candidates: [75, 150, 300]
ranker_hidden_size: [16, 32, 64, 128]
ranker_passes: [4, 8, 16]
ranker_learning_rate: {low: 1.0e-3, high: 2.0e-2, log: True}
