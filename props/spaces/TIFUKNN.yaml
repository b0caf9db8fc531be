# What `recbole-vq tune --model=TIFUKNN` searches.
basket_groups: {low: 1, high: 15}
basket_decay: {low: 0.5, high: 1.0, step: 0.1}
group_decay: {low: 0.3, high: 1.0, step: 0.1}
nearest_users: {low: 30, high: 1500, log: True}
own_share: {low: 0.1, high: 0.9, step: 0.1}
