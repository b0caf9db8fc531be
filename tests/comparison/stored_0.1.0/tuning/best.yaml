# The best of 2 trials: valid ndcg@10 0.4874, from 0.4874 by default
model: ITQ
dataset: shop
als_alpha: 20.0
als_regularization: 40.0
