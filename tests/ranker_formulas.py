"""The ranker's features and candidates for one query, as dense NumPy formulas that share no code with its kernels."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer

CHANNELS = ("follows", "precedes", "beside", "shared", "next", "transition")
FADINGS = np.array([[0], [0.6], [0.95]]) ** np.arange(50)


def profile_shares(ages):
    """TIFU-KNN's, with its default seven groups."""
    groups = np.array_split(np.arange(ages[0] + 1), min(7, ages[0] + 1))
    by_age = [0.9**within * 0.7**at / len(group) for at, group in enumerate(groups) for within in range(len(group))]
    return np.array(by_age)[ages] / len(groups)


def best(values, count, eligible):
    """Among values that are equal to float rounding, the lowest items."""
    order = np.argsort(-np.where(eligible, values, 0).astype(np.float32), kind="stable")[:count]
    return order[(values[order] > 0) & eligible[order]]


def within_limits(events):
    """Each weight, cut to the median over users of their median for its kind. The last few per cent have no vote."""
    if events.weights is None:
        return np.ones(len(events))
    table = pd.DataFrame({"kinds": 0, **events.columns()})
    step = 2 ** max(len(table).bit_length() - 5, 0)
    voting = table[: len(table) // step * step].query("weights > 0")
    votes = voting.groupby(["kinds", "users"])["weights"].quantile(0.5, interpolation="lower")
    limits = votes.groupby("kinds").quantile(0.5, interpolation="lower")
    return np.minimum(events.weights, table["kinds"].map(limits).to_numpy())


def by_people(events, values, size):
    """[items]: the sum over users of the largest of their events' `values`."""
    largest = np.zeros((events.users.max() + 1, size))
    np.maximum.at(largest, (events.users, events.items), values)
    return largest.sum(0)


def vector_shares(own):
    """For one user: at their latest event with each item, its part of their vector. It counts once in a basket."""
    table = pd.DataFrame({"item": own.items, "age": own.basket_ages(), "share": profile_shares(own.basket_ages())})
    totals = table.drop_duplicates(["item", "age"]).groupby("item")["share"].sum()
    return totals[own.items].to_numpy() * ~table.duplicated("item", keep="last").to_numpy()


class Formulas:
    """`events` are all that the log holds, in the order they came. They have no silence, and many users at the end."""

    def __init__(self, events, inputs, spec):
        self.spec, self.items, self.size = spec, inputs.items, len(inputs.items)
        times = np.zeros(len(events)) if events.times is None else events.times
        order = np.argsort(times, kind="stable")
        self.log = events.take(order)
        self.limited = within_limits(events)[order]
        whole = [self.log.take(self.log.users == user) for user in range(events.users.max() + 1)]
        self.histories = [own.liked() for own in whole]
        self.shares = [vector_shares(own) for own in self.histories]
        self.stands = [~pd.Series(own.items).duplicated(keep="last").to_numpy() for own in self.histories]
        """By user: whether each event is their latest with its item."""
        in_baskets = (np.unique([own.items, own.basket_ages()], axis=1)[0] for own in self.histories)
        self.baskets = np.array([np.bincount(items, minlength=self.size) for items in in_baskets])
        """[users, items]: in how many baskets."""
        self.popularity = (self.baskets > 0).sum(0)
        self.newest = [[] for _ in range(self.size)]
        """By item: each user's latest (time, user, place in that user's history), newest first."""
        for user, own in enumerate(self.histories):
            for place in np.flatnonzero(self.stands[user]):
                self.newest[own.items[place]].append((0 if own.times is None else own.times[place], user, place))
        self.newest = [sorted(each, reverse=True) for each in self.newest]
        # Of a user's newest 200 events, the dislikes weigh nothing.
        self.recent = [len(own.take(slice(-200, None)).liked()) for own in whole]
        stored = inputs.arrays["ease"]
        self.weights = csr_matrix((stored["weights"], stored["targets"], stored["starts"]), (self.size,) * 2).toarray()
        self.words = TfidfVectorizer(binary=True).fit_transform(self.items.texts).toarray()

    def ask(self, query):
        self.user, self.time, self.history = query.user, query.time, query.history.liked()
        self.events, self.ages = self.history.items, self.history.basket_ages()
        self.unseen = np.bincount(self.events, minlength=self.size) == 0
        self.profile = np.bincount(self.events, profile_shares(self.ages), self.size)
        self.pairs = self._pairs()
        self.strengths = self.pairs[1, 5] + 0.1 * self.pairs[1, 3]
        self.ease = {
            "all": self.weights[~self.unseen].sum(0),
            "recent": 0.8 ** self.ages[-50:] @ self.weights[self.events[-50:]],
            "hop": self.weights[best(self.strengths / np.sqrt(1 + self.popularity), 10, self.unseen)].sum(0),
        }
        self.neighbours, self.sales = self._neighbours(), self._sales(query.time)
        if self.log.times is not None:
            self.now = max(self.log.times[-1] if query.time is None else query.time, self.history.times[-1])

    def candidates(self, listable):
        counts = self.strengths, self.ease["recent"], self.ease["all"], self.neighbours, *self.sales
        shares = zip(counts, (0.5, 0.2, 0.25, 0.2, 0.1, 0.2), strict=False)
        found = [best(values, round(share * self.spec.candidates), listable & self.unseen) for values, share in shares]
        return np.unique(np.concatenate([*found, best(self.profile, 2 * self.spec.candidates, listable)]))

    def features(self, scores, best_scores):
        """[items] or one number each, from the model's `scores` [items]."""
        others = np.delete(self.baskets, self.user, 0) if self.user >= 0 else self.baskets
        unit, latest = best_scores[0] - best_scores[-1], self.events[::-1][:50]
        standing, fadings = ((scores - best_scores[-1]) / unit).clip(-3, 3), FADINGS[:, : len(latest)]
        cosines = fadings / fadings.sum(1, keepdims=True) @ self.words[latest] @ self.words.T
        brands, prices = self.items.attributes["brand"], np.arcsinh(self.items.attributes["price"])
        features = {
            "context.popularity": np.log1p((others > 0).sum(0)),
            "context.bought_again": np.log(((others > 0).sum(0) + 2) / ((others == 1).sum(0) + 2)),
            "context.last_popularity": np.log1p(self.popularity[self.events[-1]]),
            "context.length": np.log1p(len(self.events)),
            "context.baskets": np.log1p(self.ages[0]),
            "context.last_basket": np.log1p((self.ages == 0).sum()),
            "context.repeats": 1 - len(set(self.events)) / len(self.events),
            "model.standing": standing,
            "model.score": standing * unit,
            "model.rank": np.log1p((best_scores > scores[:, None]).sum(1)),
            "model.unit": unit,
        }
        for mix, counts in enumerate(self.pairs):
            for name, values in zip(CHANNELS, counts, strict=True):
                features[f"pairs.{name}{mix}"] = values if name == "transition" else np.log1p(values)
        features |= {f"ease.{name}": np.arcsinh(10 * values) for name, values in self.ease.items()}
        features["neighbours.mean"] = np.log1p(100 * self.neighbours)
        features |= {f"words.{mix}": np.sqrt(values) for mix, values in enumerate(cosines)}
        features |= self._clock() | self._demand() | self._own()
        same = (brands[latest, None] == brands) & (brands != "")
        features["attributes.same.brand"] = fadings[2] @ same / fadings[2].sum()
        if not np.isnan(prices[latest]).all():
            features["attributes.above.price"] = np.nan_to_num(prices - np.nanmean(prices[latest]))
        return features

    def _pairs(self):
        sources = self.events[::-1][:20]
        counts = np.zeros((len(sources), len(CHANNELS), self.size))
        for age, (source, found) in enumerate(zip(sources, counts, strict=True)):
            walked = self.newest[source][: int(max(16, 400 * 0.75**age / self.spec.targets))]
            for _, user, place in (event for event in walked if event[1] != self.user):
                own = self.histories[user]
                near = np.setdiff1d(np.arange(max(place - 20, 0), min(place + 21, len(own))), place)
                returns = near[(own.items[near] == source) & (self.baskets[user, source] > 1)][-1:]
                near = np.append(near[self.stands[user][near]], returns)
                lags, close = near - place, np.full(len(near), len(own) ** -0.5)
                # A return also counts as following, by the same lag.
                near, lags = np.append(near, returns), np.append(lags, place - returns)
                close = np.append(close, np.zeros(len(returns)))
                weights = (abs(lags) <= 10) * abs(lags) ** -0.75
                beside = own.times is not None and own.times[near] == own.times[place]
                channels = weights * (lags > 0), weights * (lags < 0), close * beside, close, lags == 1
                found[:5] += [np.bincount(own.items[near], values, self.size) for values in channels]
            found *= self.popularity[source] / max(len(walked), 1)
        counts[:, 5] = np.log1p(counts[:, 0])
        ages = np.arange(len(sources))
        mixes = np.array([*FADINGS[:, ages], 4 * 0.85**ages / np.sqrt(1 + self.popularity[sources])])
        if self.history.weights is not None:
            mixes *= np.log2(1 + self.history.weights[::-1][ages])
        return np.einsum("ms,sci->mci", mixes, counts)

    def _neighbours(self):
        own, products = np.flatnonzero(~self.unseen), np.zeros(len(self.histories))
        for item in own:
            for _, user, place in self.newest[item][: min(max(12_000 // len(own), 10), 500)]:
                products[user] += self.profile[item] / np.sqrt(1 + self.popularity[item]) * self.shares[user][place]

        def vector(user, rows):
            return np.bincount(self.histories[user].items[rows], self.shares[user][rows], self.size)

        lengths = np.array([np.linalg.norm(vector(user, slice(None))) for user in range(len(products))])
        cosines = products / lengths
        nearest = best(cosines, 100, np.arange(len(products)) != self.user)
        parts = (cosines[user] / lengths[user] * vector(user, slice(-self.recent[user], None)) for user in nearest)
        return sum(parts, np.zeros(self.size)) / max(cosines[nearest].sum(), 1e-12)

    def _sales(self, time):
        log = self.log.liked()
        weights = self.limited[self.limited >= 0]
        if log.times is None:
            return [by_people(log, weights, self.size)]
        since = min(np.inf if time is None else time, self.log.times[-1]) - log.times
        faded = (0.5 ** (abs(since) / (self.spec.span * share)) * (since >= 0) for share in (1 / 256, 1 / 32, 1 / 4))
        return [by_people(log, weights * shares, self.size) for shares in faded]

    def _clock(self):
        if (times := self.history.times) is None:
            return {}
        unit, earlier = self.spec.span / 256, times[self.ages > 0]
        return {f"clock.sales{place}": np.log1p(sales) for place, sales in enumerate(self.sales)} | {
            "clock.all_sales": np.log1p(self.sales[1].sum()),
            "clock.idle": np.log1p((self.now - times[-1]) / unit),
            "clock.last_gap": np.log1p((times[-1] - earlier[-1]) / unit) if len(earlier) else -1,
            "clock.usual_gap": np.log1p((times[-1] - times[0]) / unit / max(self.ages[0], 1)),
        }

    def _demand(self):
        if self.log.times is None:
            return {}
        log = pd.DataFrame(self.log.liked().columns())
        since = min(np.inf if self.time is None else self.time, self.log.times[-1]) - log["times"]
        again = log["times"] > log.groupby(["users", "items"])["times"].transform("min")
        small = log.groupby(["users", "times"])["items"].transform("size") ** -0.5

        def count(weights, share):
            faded = weights * (since >= 0) * 0.5 ** (since / self.spec.span / share)
            return by_people(self.log.liked(), faded.to_numpy(), self.size)

        def counts(weights):
            return np.array([count(weights, share) for share in (1 / 256, 1 / 32, 1 / 4)])

        buyers, kinds = count(~again, 16), {"first": counts(~again), "again": counts(again), "small": counts(small)}
        fading = {name: np.log1p(each) for name, each in kinds.items()}
        for name, each in (kinds | {"all": kinds["first"] + kinds["again"]}).items():
            fading[f"share_{name}"] = np.log1p(1000 * each / np.maximum(each.sum(1, keepdims=True), 1))
        fading["rate"] = np.log((kinds["again"] + 0.3) / (buyers + 5))
        features = {f"demand.{name}{place}": each[place] for name, each in fading.items() for place in range(3)}
        return features | {
            "demand.buyers": np.log1p(buyers),
            "demand.young": (kinds["first"][2] + 0.1) / (buyers + 0.3),
        }

    def _own(self):
        history, ages = self.history, self.ages

        def total(values=None):
            return np.bincount(self.events, values, self.size)

        def latest(values, order=1):
            last = dict(zip(self.events[::order], values[::order], strict=True))
            return np.array([last.get(item, 0) for item in range(self.size)], dtype=float)

        features = {
            "own.any": total() > 0,
            "own.count": np.log1p(total()),
            "own.share": total() / (ages[0] + 1),
            "own.in_last": total(ages == 0),
            "own.faded": total(0.6**ages),
            "own.slowly_faded": np.log1p(total(0.9**ages)),
            "own.profile": np.sqrt(self.profile),
            "own.age": latest(1 + np.log1p(ages)),
            "own.recency": latest(1 / np.arange(len(ages), 0, -1)),
        }
        if history.times is not None:
            since = (self.now - history.times) / (self.spec.span / 256)
            features["own.since_last"] = latest(1 + np.log1p(since))
            features["own.since_first"] = latest(1 + np.log1p(since), -1)
            features["own.of_late"] = np.log1p(total(0.5 ** (since / 16)))
            features["own.of_old"] = np.log1p(total(0.5 ** (since / 64)))
        if history.weights is not None:
            features["own.weight"] = np.log1p(total(history.weights))
            features["own.last_weight"] = latest(np.log1p(history.weights))
        for kind, name in enumerate(history.kind_names):
            features[f"own.count_of.{name}"] = np.log1p(total(history.kinds == kind))
            features[f"own.last_is.{name}"] = latest(history.kinds == kind)
        return features
