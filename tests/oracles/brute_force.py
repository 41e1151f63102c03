"""A slow, plain solver for small finite diagrams, which lists every play and adds up exact fractions.

It shares no code with the package. His type is the first variable of each play, so a chance rule, a belief, a policy
and a strategy are all one thing: a `Table` that gives a distribution. Policies work out a row when it is first read.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import product
from math import inf

import networkx as nx

SHE, HE, TYPE = "she", "he", "type"
EPSILON = Fraction(1, 10**15)
NEGLIGIBLE = Fraction(1, 10**10)  # a smaller difference comes from the higher powers of EPSILON


class Faulty(Exception):
    """The package must raise a ModelError here."""


class Open(Exception):
    """The answer hangs on a corner where more than one reading is fair."""


@dataclass
class Table:
    parents: tuple[str, ...]
    row: Callable  # takes the parents' values

    def __call__(self, play):
        return self.row(*[play[name] for name in self.parents])


@dataclass
class Move:
    owner: str
    observes: tuple[str, ...] = ()
    allowed: Table | None = None  # gives the allowed options, in order


@dataclass
class Level:
    k: int
    start: Table | None = None


@dataclass
class Game:
    states: dict[str, tuple]  # every node but the utilities, parents first
    moves: dict[str, Move]
    utilities: dict[str, list[Table]]
    chance: dict[str, Table] = field(default_factory=dict)
    his_chance: dict[str, Table] = field(default_factory=dict)
    uncertain: dict[str, Table] = field(default_factory=dict)  # one that names nodes is not named by another
    beliefs: dict[str, Table | Level] = field(default_factory=dict)
    recall: bool = True

    def moves_of(self, owner):
        return [name for name in self.states if name in self.moves and self.moves[name].owner == owner]

    def knows(self, name):
        known = set(self.moves[name].observes)
        if self.recall:
            own = self.moves_of(self.moves[name].owner)
            for earlier in own[: own.index(name)]:
                known |= {earlier, *self.moves[earlier].observes}
        return tuple(node for node in self.states if node in known)

    def allowed(self, name):
        rule = self.moves[name].allowed if name in self.moves else None
        return rule or Table((), lambda: self.states[name])

    def uniform(self, name):
        allowed = self.allowed(name)
        return Table(allowed.parents, cache(lambda *values: even(allowed.row(*values))))

    def nodes_named(self, parents):
        """The nodes among `parents`, and those that the uncertain quantities among them name."""
        found = []
        for name in parents:
            found += self.nodes_named(self.uncertain[name].parents) if name in self.uncertain else [name]
        return tuple(found)

    def names_type(self, rule):
        return any(name in self.uncertain for name in rule.parents)

    def has_intelligence(self):
        return any(self.names_type(rule) for rule in [*self.chance.values(), *self.utilities[SHE]])

    def belief_parents(self, name):
        belief = self.beliefs[name]
        if isinstance(belief, Level):
            return self.knows(name) if belief.k > 1 else (belief.start or self.allowed(name)).parents
        return belief.parents


def even(options):
    return {option: Fraction(1, len(options)) for option in options}


def first(options):
    return {options[0]: 1}


def certain(function):
    return lambda *values: {function(*values): 1}


class Schedule:
    """`blocks` and the `steps` within them, in solving order, and what each decision still `sees` after pruning."""

    def __init__(self, game):
        self.game, self.order_is_open = game, False
        self.sees = {name: game.knows(name) for name in game.moves}
        while any(self._prune(name) for name in game.moves):
            pass
        self.blocks = self._components(self._reliance(believed=False))
        reliance = self._reliance(believed=True)
        self.steps = [step for block in self.blocks for step in self._components(reliance.subgraph(block))]
        self.simultaneous = {name for block in self.blocks if len(block) > 1 for name in block}
        self.deadlocks = [step for step in self.steps if len(self._owners(step)) > 1]

    def _owners(self, names):
        return {self.game.moves[name].owner for name in names}

    def _view(self, owner, believed):
        game = self.game
        rules = game.chance | (game.his_chance if owner == HE else {}) | dict(enumerate(game.utilities[owner]))
        parents = {name: game.nodes_named(rule.parents) for name, rule in rules.items()} | self.sees
        if owner == HE:
            for name in game.beliefs:
                parents[name] = game.nodes_named(game.belief_parents(name)) + (() if believed else self.sees[name])
        elif game.has_intelligence():
            for name in [*game.moves_of(HE), *(name for name, rule in rules.items() if game.names_type(rule))]:
                parents[name] += (TYPE,)
        graph = nx.DiGraph([(parent, name) for name in parents for parent in parents[name]])
        graph.add_nodes_from(parents)
        return graph

    def _matters(self, graph, source, name):
        """Whether `source` is d-connected to a utility (an integer node) below the decision, given what that sees."""
        utilities = {node for node in nx.descendants(graph, name) if isinstance(node, int)}
        given = {name, *self.sees[name]} - {source}
        return bool(utilities) and not nx.is_d_separator(graph, {source}, utilities, given)

    def _prune(self, name):
        graph, before = self._view(self.game.moves[name].owner, believed=False), self.sees[name]
        kept = self.game.allowed(name).parents
        self.sees[name] = tuple(seen for seen in before if seen in kept or self._matters(graph, seen, name))
        return self.sees[name] != before

    def _reliance(self, believed):
        reliance = nx.DiGraph()
        reliance.add_nodes_from(self.game.moves)
        for name, move in self.game.moves.items():
            graph = self._view(move.owner, believed)
            for other in self.game.moves:
                if other != name and not (believed and move.owner == HE and other in self.game.beliefs):
                    graph.add_edge(("policy", other), other)
                    if self._matters(graph, ("policy", other), name):
                        reliance.add_edge(name, other)
        return reliance

    def _components(self, reliance):
        position = list(self.game.states).index
        left = [sorted(names, key=position) for names in nx.strongly_connected_components(reliance)]
        done = []
        while left:
            solved = {name for names in done for name in names}
            ready = [names for names in left if all(set(reliance[name]) <= {*solved, *names} for name in names)]
            self.order_is_open |= len(ready) > 1 and any(len(self._owners(names)) > 1 for names in ready)
            done.append(max(ready, key=lambda names: (SHE in self._owners(names), position(names[-1]))))
            left.remove(done[-1])
        return done


def list_types(game):
    """Each type, as `{(quantity, states of the nodes that it names): value}`, with its probability."""
    types = [({}, Fraction(1))]
    for name, rule in game.uncertain.items():
        nodes = game.nodes_named(rule.parents)
        for values in product(*(game.states[node] for node in nodes)):
            types = [
                (draws | {(name, values): value}, p * q)
                for draws, p in types
                for value, q in rule({key: v for (key, _), v in draws.items()} | dict(zip(nodes, values))).items()
                if q
            ]
    return types


class Oracle:
    """A solved game. `gap` is the smallest lead that decided any row read so far."""

    def __init__(self, game, redraw=False, ties="best"):
        self.game, self.ties, self.schedule = game, ties, Schedule(game)
        self.gap, self.met = inf, set()
        if self.schedule.deadlocks:
            raise Faulty(f"{self.schedule.deadlocks} need a belief")
        types = list_types(game)
        self.prior = {i: p for i, (_, p) in enumerate(types)}
        self.states = {TYPE: tuple(self.prior)} | game.states
        self.base = {TYPE: Table((), lambda: self.prior)} | {name: game.uniform(name) for name in game.moves}
        for name, rule in game.uncertain.items():
            value = certain(lambda i, *values, name=name: types[i][0][name, values])
            self.base[name] = Table((TYPE, *game.nodes_named(rule.parents)), value)
        self.her_view, self.his_view = self.base | game.chance, self.base | game.chance | game.his_chance
        hers, his = self._walk()
        if redraw:
            self.rules = self.her_view | hers | self._forecasts(his)
        else:
            self.rules = self.her_view | his | self._her_best_response(his, start=hers)

    def _plays(self, rules, trembling=()):
        """Every play of positive probability, with that probability."""
        plays = [({}, Fraction(1))]
        for name in self.states:
            rule = self._tremble(name, rules[name]) if name in trembling else rules[name]
            plays = [
                ({**play, name: s}, p if q == 1 else p * q) for play, p in plays for s, q in rule(play).items() if q
            ]
        return plays

    def _tremble(self, name, rule):
        def distribution(play):
            row, allowed = rule(play), self.game.allowed(name)(play)
            return {state: (1 - EPSILON) * row.get(state, 0) + EPSILON / len(allowed) for state in allowed}

        return distribution

    def _utility(self, owner, play):
        return sum(rule(play) for rule in self.game.utilities[owner])

    def _ranking(self, name, seen, rules, owner, sign=1):
        """A function that gives those of `options` that are best for `owner`, given the values of `seen` in a play."""
        rules = rules | {name: self.base[name]}

        @cache
        def sums(limit):
            below = {name}
            for node in self.states:
                if below.intersection(rules[node].parents):
                    below.add(node)
            trembling = {*self.game.chance, *self.game.moves} - below if limit else ()
            mass, total = defaultdict(int), defaultdict(int)
            for play, p in self._plays(rules, trembling):
                key = *[play[node] for node in seen], play[name]
                mass[key] += p
                total[key] += p * self._utility(owner, play)
            return {key: sign * total[key] / mass[key] for key in mass}

        def best(play, options):
            keys = {option: (*[play[node] for node in seen], option) for option in options}
            if len(options) == 1:
                return options
            limit = keys[options[0]] not in sums(False)
            if keys[options[0]] not in sums(limit):
                return options  # only a forbidden move leads here
            values = {option: sums(limit)[key] for option, key in keys.items()}
            top = max(values.values())
            lead = min((top - value for value in values.values() if value != top), default=inf)
            if limit and lead < NEGLIGIBLE:
                raise Open("higher-order terms of the limit")
            self.gap = min(self.gap, lead)
            self.met |= {"limit"} if limit else set()
            return [option for option in options if values[option] == top]

        return best

    def _best_options(self, name, seen, rules):
        owner = self.game.moves[name].owner
        seen = (TYPE, *seen) if owner == HE else seen
        best = self._ranking(name, seen, rules, owner)
        return lazy(seen, lambda play: best(play, self.game.allowed(name)(play)))

    def _reply(self, name, seen, rules):
        """Her first best option, or an even split of his."""
        best = self._best_options(name, seen, rules)
        pick = first if self.game.moves[name].owner == SHE else even
        return lazy(best.parents, lambda play: pick(best(play)))

    def _stackelberg_reply(self, name, his_rules, her_rules):
        best = self._best_options(name, self.schedule.sees[name], his_rules)
        known = (TYPE, *self.game.knows(name))
        for_her = self._ranking(name, known, her_rules, SHE, sign=1 if self.ties == "best" else -1)

        def row(play):
            if len(best(play)) > 1 and self.schedule.order_is_open:
                raise Open("the place of a block of both agents among those that are ready")
            kept = for_her(play, best(play))
            self.met |= {"tie-break"} if len(kept) < len(best(play)) else set()
            return even(kept)

        return lazy(known, row)

    def _improve(self, names, sees, rules):
        """Policies for one agent's decisions, improved from last to first until they settle."""
        rules = dict(rules)
        for sweep in range(20):
            changed = False
            for name in reversed(names):
                old, new = rules[name], self._reply(name, sees(name), rules)
                rules[name] = new
                if sweep == 0:
                    continue
                best = self._best_options(name, sees(name), rules)
                for values in product(*(self.states[node] for node in new.parents)):
                    if old.row(*values) != new.row(*values):
                        if set(old.row(*values)) <= set(best.row(*values)):
                            raise Open("whether a policy moves when that improves nothing")
                        changed = True
            if len(names) == 1 or (sweep > 0 and not changed):
                return {name: rules[name] for name in names}
        raise Open("improvement that does not settle")

    def _forecasts(self, his):
        """His moves as she sees them before step 4: each averaged over types, unless she has intelligence."""

        def average(strategy):
            def row(play):
                mixed = defaultdict(int)
                for i, p in self.prior.items():
                    for option, q in strategy(play | {TYPE: i}).items():
                        mixed[option] += p * q
                return mixed

            return lazy(strategy.parents[1:], row)

        return his if self.game.has_intelligence() else {name: average(strategy) for name, strategy in his.items()}

    def _walk(self):
        beliefs = {
            name: self._defender(belief.k - 1, name, belief.start)[name] if isinstance(belief, Level) else belief
            for name, belief in self.game.beliefs.items()
        }
        hers, his = {}, {}
        for names in self.schedule.steps:
            his_rules = self.his_view | hers | his | beliefs
            if self.game.moves[names[0]].owner == SHE:
                hers |= self._improve(names, self.schedule.sees.get, self.her_view | hers | self._forecasts(his))
            elif names[0] in self.schedule.simultaneous:
                his |= self._improve(names, self.schedule.sees.get, his_rules)
            else:
                his[names[0]] = self._stackelberg_reply(names[0], his_rules, self.her_view | hers | his)
        return hers, his

    def _her_best_response(self, his, start):
        names = self.game.moves_of(SHE)
        if not self.game.recall:
            return self._improve(names, self.game.knows, self.her_view | his | start)
        hers = {}
        for name in reversed(names):
            hers[name] = self._reply(name, self.game.knows(name), self.her_view | his | hers)
        return hers

    def _defender(self, level, name, start):
        if level == 0:
            return {name: start or self.base[name]}
        if not self.game.recall and len(self.game.moves) > 2:
            raise Open("where an inner level starts without recall")
        return self._her_best_response(self._attacker(level - 1, name, start), start={})

    def _attacker(self, level, name, start):
        if level == 0:
            return {}
        hers, his = self._defender(level - 1, name, start), {}
        for move in reversed(self.game.moves_of(HE)):
            reply = self._reply(move, self.game.knows(move), self.his_view | hers | his)

            def row(play, move=move, reply=reply):
                if len(reply(play)) > 1 and move not in self.schedule.simultaneous:
                    raise Open("a tie at an inner level, outside a simultaneous block")
                return reply(play)

            his[move] = lazy(reply.parents, row)
        return his

    def plays(self, given):
        """The plays that agree with `given`, her decisions in it being forced, with probabilities that sum to 1."""

        def force(name):
            allowed = self.game.allowed(name)
            return lazy(allowed.parents, lambda play: {given[name]: 1} if given[name] in allowed(play) else {})

        forced = {name: force(name) for name in self.game.moves_of(SHE) if name in given}
        plays = [(play, p) for play, p in self._plays(self.rules | forced) if given.items() <= play.items()]
        mass = sum(p for _, p in plays)
        if not mass:
            raise Faulty(f"{given} is impossible")
        return [(play, p / mass) for play, p in plays]

    def expected_utility(self, **given):
        return sum(p * self._utility(SHE, play) for play, p in self.plays(given))

    def forecast(self, name, **given):
        plays = self.plays(given)
        return {state: sum(p for play, p in plays if play[name] == state) for state in self.states[name]}

    def options(self, name, **given):
        allowed = [self.game.allowed(name)(play) for play, _ in self.plays(given)]
        always = [option for option in self.states[name] if all(option in options for options in allowed)]
        return {option: self.expected_utility(**given, **{name: option}) for option in always}

    def decide(self, name, **given):
        choices = {play[name] for play, _ in self.plays(given)}
        if len(choices) > 1:
            raise Faulty(f"{name} depends on more than {given}")
        return choices.pop()


def lazy(parents, function):
    """A table whose rows come from a function of the play."""
    return Table(parents, cache(lambda *values: function(dict(zip(parents, values)))))
