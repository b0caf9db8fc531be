# What `recbole-vq tune --model=DLPRPlus` searches.
learning_rate: {low: 0.03, high: 0.5, log: True}
temperature: {low: 0.04, high: 0.3, log: True}
teacher_share: {low: 0.0, high: 1.0, step: 0.1}
teacher_rank_decay: {low: 0.5, high: 1.5}
teacher_regularization: {low: 0.5, high: 50.0, log: True}
teacher_damping: {low: 0.0, high: 0.5}
