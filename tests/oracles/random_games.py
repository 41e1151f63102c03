"""Small random games, and the same games built through the package's public calls.

To find the cause of a mismatch, take features away: `random_game(7, features_of(7) - {"zeros"})`.
"""

import random
from fractions import Fraction
from itertools import product

import numpy as np
from brute_force import HE, SHE, Game, Level, Move, Schedule, Table

import baid

FEATURES = {  # how often each is switched on
    "hidden moves": 0.7,
    "several moves": 0.7,
    "several utilities": 0.6,
    "allowed": 0.35,
    "his rule": 0.4,
    "zeros": 0.35,
    "ties": 0.4,
    "several quantities": 0.35,
    "quantity names a node": 0.15,
    "intelligence": 0.3,
    "spare beliefs": 0.25,
    "levels": 0.4,
    "missing belief": 0.12,
    "no recall": 0.25,
    "no attacker": 0.06,
}


def features_of(seed):
    rng = random.Random(f"features {seed}")
    return {feature for feature, share in FEATURES.items() if rng.random() < share}


def random_game(seed, features=None):
    return Generator(seed, features_of(seed) if features is None else features).game


class Generator:
    def __init__(self, seed, features):
        self.rng, self.on = random.Random(seed), features
        self.game = Game({}, {}, {SHE: [], HE: []}, recall="no recall" not in features)
        rng, several = self.rng, "several moves" in features
        hers, his = rng.choice([(1, 2), (2, 1), (2, 2), (2, 2)]) if several else (1, 1)
        if "no attacker" in features:
            hers, his = max(2, hers + several), 0
        kinds = list("d" * hers + "a" * his + "c" * rng.randint(1, 2 if hers + his < 4 else 1))
        rng.shuffle(kinds)
        quantities = rng.randint(2, 3) if "several quantities" in features else 1
        late = his and "quantity names a node" in features
        for i in range((quantities - late) if his else 0):
            self.add_quantity(
                f"t{i}", 3 if quantities == 1 and rng.random() < 0.4 else 2, self.some(self.earlier(), 0, 1)
            )
        wide = rng.sample(range(bool(late), len(kinds)), 2 if len(kinds) < 4 else int(quantities == 1))
        for i, kind in enumerate(kinds):
            name, size = f"{kind}{i}", 3 if i in wide else 2
            self.game.states[name] = tuple("xyz"[:size]) if rng.random() < 0.5 else tuple(range(size))
            if kind == "c":
                self.add_chance(name)
            else:
                self.add_move(name, SHE if kind == "d" else HE)
            if late and i == 0:
                self.add_quantity("odds", 2, [name])
        for owner in [SHE, HE] if his else [SHE]:
            self.add_utilities(owner)
        if his:
            self.add_beliefs()

    def earlier(self, name=None):
        names = list(self.game.states)
        return names[: names.index(name)] if name else names

    def nodes(self, before=None):
        return [name for name in self.earlier(before) if name not in self.game.uncertain]

    def quantities(self, before, share):
        """One earlier uncertain quantity, or none."""
        names = [name for name in self.earlier(before) if name in self.game.uncertain]
        return self.some(names, 1, 1) if self.rng.random() < share else []

    def some(self, names, least, most):
        return self.rng.sample(names, min(len(names), self.rng.randint(least, most)))

    def table(self, parents, draw):
        """`draw` makes each row from the parents' values."""
        parents = tuple(dict.fromkeys(parents))
        rows = {key: draw(dict(zip(parents, key))) for key in product(*(self.game.states[name] for name in parents))}
        return Table(parents, lambda *values: rows[values])

    def distribution(self, name, parents):
        allowed = self.game.allowed(name)

        def draw(play):
            states = allowed(play)
            weights = [self.rng.randint(1, 2 if "ties" in self.on else 9) for _ in states]
            if "zeros" in self.on and name not in self.game.uncertain and len(states) > 1 and self.rng.random() < 0.5:
                weights[self.rng.randrange(len(states))] = 0
            return {state: Fraction(weight, sum(weights)) for state, weight in zip(states, weights) if weight}

        return self.table([*parents, *allowed.parents], draw)

    def add_quantity(self, name, size, parents):
        self.game.states[name], self.game.uncertain[name] = tuple(range(size)), None
        self.game.uncertain[name] = self.distribution(name, parents)

    def add_chance(self, name):
        parents = self.some(self.nodes(name), 1, 2)
        self.game.chance[name] = self.distribution(
            name, parents + self.quantities(name, 0.8 * ("intelligence" in self.on))
        )
        if "his rule" in self.on:
            parents = parents if self.rng.random() < 0.5 else self.some(self.nodes(name), 0, 2)
            self.game.his_chance[name] = self.distribution(name, parents + self.quantities(name, 0.6))

    def add_move(self, name, owner):
        share = 0.5 if "hidden moves" in self.on else 1
        observes = tuple(node for node in self.nodes(name) if self.rng.random() < share)
        move = self.game.moves[name] = Move(owner, observes)
        if "allowed" in self.on and self.rng.random() < 0.7:
            options = self.game.states[name]
            move.allowed = self.table(
                self.some(self.game.knows(name), 1, 1),
                lambda _: tuple(sorted(self.some(options, 1, len(options) + 1))),
            )

    def add_utilities(self, owner):
        def draw(_):
            return self.rng.randint(0, 2) if "ties" in self.on else Fraction(self.rng.randint(-10240, 10240), 1024)

        several = "several utilities" in self.on
        for i in range(self.rng.randint(2, 3) if several else 1):
            parents = self.some(self.nodes(), 1, 3) if several else self.some(self.nodes(), 3, 4)
            if i == 0:
                parents += self.some(self.game.moves_of(owner), 1, 1)
            share = 0.8 if owner == HE else 0.25 * ("intelligence" in self.on)
            self.game.utilities[owner].append(self.table(parents + self.quantities(None, share), draw))

    def add_belief(self, name):
        rule = self.distribution(name, self.some(self.nodes(name), 0, 2) + self.quantities(name, 0.4))
        if "levels" in self.on and self.rng.random() < 0.8:
            k = self.rng.randint(1, 3)
            rule = Level(k, rule if k % 2 and self.rng.random() < 0.5 else None)
        self.game.beliefs[name] = rule

    def add_beliefs(self):
        hers = self.game.moves_of(SHE)
        if "spare beliefs" in self.on:
            self.add_belief(self.rng.choice(hers))
        while "missing belief" not in self.on and (deadlocks := Schedule(self.game).deadlocks):
            self.add_belief(self.rng.choice([n for n in deadlocks[0] if n in hers and n not in self.game.beliefs]))


def build(game):
    """The game as a `baid.Diagram`. A rule with one parent, a node, becomes an array; any other a function."""

    def rule(table, states=None):
        def row(*values):
            found = table.row(*values)
            return float(found) if states is None else {state: float(found.get(state, 0)) for state in states}

        if len(table.parents) == 1 and not game.names_type(table):
            rows = [row(value) for value in game.states[table.parents[0]]]
            return baid.Rule(np.array(rows if states is None else [list(r.values()) for r in rows]), table.parents)
        return baid.Rule(row, table.parents) if table.parents else row()

    def allowed(name, table):
        return baid.Rule(lambda option, *values: option in table.row(*values), [name, *table.parents])

    diagram = baid.Diagram(recall=game.recall)
    agents = {SHE: diagram.defender, HE: diagram.attacker}
    for name, states in game.states.items():
        if name in game.uncertain:
            table = game.uncertain[name]
            function = lambda *values, table=table: {s: float(p) for s, p in table.row(*values).items()}  # noqa: E731
            diagram.attacker.uncertain(name, baid.Rule(function, table.parents) if table.parents else function())
        elif name in game.chance:
            his = rule(game.his_chance[name], states) if name in game.his_chance else None
            diagram.chance(name, rule(game.chance[name], states), attacker=his, states=states)
        else:
            move = game.moves[name]
            agents[move.owner].decision(name, states, move.observes, move.allowed and allowed(name, move.allowed))
    for owner, tables in game.utilities.items():
        for table in tables:
            agents[owner].utility(rule(table))
    for name, belief in game.beliefs.items():
        if isinstance(belief, Level):
            stated = baid.LevelK(belief.k, belief.start and rule(belief.start, game.states[name]))
        else:
            stated = rule(belief, game.states[name])
        diagram.attacker.believes(name, stated)
    return diagram
