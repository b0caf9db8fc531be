# TIFU-KNN (Hu et al., SIGIR 2020), with the settings that its paper gives for Ta-Feng, but for own_share.
basket_groups: 7            # m: a user's baskets are cut into this many groups
basket_decay: 0.9           # r_b: within a group, each basket counts this share of the one after it
group_decay: 0.7            # r_g: and likewise each group
nearest_users: 300          # k
own_share: 0.15             # alpha: the weight of the user's own vector, beside the neighbours' mean. The paper has 0.7
events_per_item: 2000       # of an item's events, only this many of the newest are read

exclude_seen: False
