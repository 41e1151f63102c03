"""Scores, values of information and scenarios against the solver of exact fractions, on small random games."""

import copy
import random
from dataclasses import replace
from functools import cache
from itertools import islice, product

import pytest
from brute_force import HE, SHE, Faulty, Open, Oracle, Table
from random_games import build, random_game

import baid

GAMES = 40


@cache
def solved(redraw=False, recall=True):
    """Games in which both agents move, each with its oracle and its solution."""

    def cases():
        for seed in range(2000):
            game = random_game(seed)
            if game.recall == recall and game.moves_of(SHE) and game.moves_of(HE):
                try:
                    oracle = Oracle(game, redraw)
                    oracle.expected_utility()
                except (Faulty, Open):
                    continue
                diagram = build(game)
                yield random.Random(seed), game, oracle, diagram, diagram.solve(redraw=redraw)

    return list(islice(cases(), GAMES if recall and not redraw else GAMES // 4))


def random_policy(game, name, rng):
    parents = tuple(dict.fromkeys(game.knows(name)[-1:] + game.allowed(name).parents))
    picks = {
        values: rng.choice(game.allowed(name)(dict(zip(parents, values))))
        for values in product(*(game.states[parent] for parent in parents))
    }
    return Table(parents, lambda *values: {picks[values]: 1}), baid.Rule(lambda *values: picks[values], parents)


def responding(oracle, game):
    """Her best expected utility in a changed game, against his old strategies."""
    other, his = copy.copy(oracle), {name: oracle.rules[name] for name in oracle.game.moves_of(HE)}
    other.game, other.her_view = game, oracle.her_view | game.chance
    other.rules = other.her_view | his | other._her_best_response(his, start={})
    return other.expected_utility()


def as_chance(game, tables):
    """Her other decisions observe all that they used to remember."""
    moves = {name: replace(move, observes=game.knows(name)) for name, move in game.moves.items() if name not in tables}
    beliefs = {name: belief for name, belief in game.beliefs.items() if name not in tables}
    return replace(game, moves=moves, chance=game.chance | tables, beliefs=beliefs)


@pytest.mark.parametrize(("redraw", "recall"), [(False, True), (True, True), (False, False)])
def test_a_whole_policy_scores_what_its_plays_add_up_to(redraw, recall):
    for rng, game, oracle, _, solution in solved(redraw, recall):
        policy = {name: random_policy(game, name, rng) for name in game.moves_of(SHE)}
        other = copy.copy(oracle)
        other.rules = oracle.rules | {name: table for name, (table, _) in policy.items()}
        score = solution.evaluate({name: rule for name, (_, rule) in policy.items()})
        assert score == pytest.approx((other.expected_utility(), 0))
        assert score.difference == pytest.approx((other.expected_utility() - oracle.expected_utility(), 0))
        assert solution.evaluate({name: solution.policy(name) for name in policy}).difference == (0, 0)


def test_the_decisions_left_out_are_optimised_again():
    cases = [case for case in solved() if len(case[1].moves_of(SHE)) > 1]
    assert len(cases) >= 10
    for rng, game, oracle, _, solution in cases:
        table, rule = random_policy(game, name := rng.choice(game.moves_of(SHE)), rng)
        assert solution.evaluate({name: rule}).value == pytest.approx(
            responding(oracle, as_chance(game, {name: table}))
        )


def test_a_known_policy_meets_his_best_response():
    checked = changed = 0
    for rng, game, _, _, solution in solved():
        policy = {name: random_policy(game, name, rng) for name in game.moves_of(SHE)}
        rules = {name: rule for name, (_, rule) in policy.items()}
        try:
            other = Oracle(as_chance(game, {name: table for name, (table, _) in policy.items()}))
            truth = other.expected_utility()
        except Open:
            continue
        if not any(
            move.allowed for move in game.moves.values() if move.owner == SHE
        ):  # the oracle would tremble past it
            assert solution.evaluate(rules, known=True).value == pytest.approx(truth)
            checked, changed = checked + 1, changed + (solution.evaluate(rules).value != pytest.approx(truth))
    assert checked >= 15 and changed >= 3


def test_the_value_of_information_on_nodes_and_on_his_type():
    gains = []
    for _, game, oracle, _, solution in solved():
        before, names = game.moves_of(SHE)[-1], list(game.states)
        for name in names[: names.index(before)]:
            if name in game.uncertain and game.nodes_named(game.uncertain[name].parents):
                continue
            move = replace(game.moves[before], observes=(*game.moves[before].observes, name))
            truth = responding(oracle, replace(game, moves=game.moves | {before: move})) - oracle.expected_utility()
            assert solution.value_of_information(name, before) == pytest.approx((truth, 0), abs=1e-9)
            gains.append((name in game.uncertain, truth > 0))
    assert {(True, True), (False, True), (False, False)} <= set(gains)


@pytest.mark.parametrize(("redraw", "recall"), [(False, True), (True, True), (False, False)])
def test_a_scenario_is_the_solution_of_the_changed_game_whether_or_not_he_reacts(redraw, recall):
    for rng, game, _, diagram, solution in solved(redraw, recall):
        old, *rest = game.utilities[SHE]
        shifts = {values: rng.randint(-9, 9) for values in product(*(game.states[parent] for parent in old.parents))}
        new = Table(old.parents, lambda *values, old=old, shifts=shifts: old.row(*values) + shifts[values])
        rule = baid.Rule(lambda *values, new=new: float(new.row(*values)), old.parents)
        try:
            truth = Oracle(replace(game, utilities=game.utilities | {SHE: [new, *rest]}), redraw).expected_utility()
        except Open:
            continue
        found = solution.compare({"changed": diagram.replace(**{"her utility": rule})})["changed"]
        assert found.expected_utility == pytest.approx((truth, 0))


def test_inference_conditions_on_her_decisions():
    for _, game, oracle, _, solution in solved():
        decision, plays = game.moves_of(SHE)[-1], oracle.plays({})
        fitting = [(play, p) for play, p in plays if play[decision] == plays[0][0][decision]]
        for name in (name for name in game.chance):
            truth = {
                s: sum(p for play, p in fitting if play[name] == s) / sum(p for _, p in fitting)
                for s in game.states[name]
            }
            assert solution.infer(name, **{decision: plays[0][0][decision]}) == pytest.approx(truth)


def test_his_shares_are_the_forecast_and_he_takes_his_best_option():
    for _, game, oracle, _, solution in solved():
        name, play = game.moves_of(HE)[-1], oracle.plays({})[0][0]
        given = {node: play[node] for node in game.knows(name)}
        options = solution.attacker.options(name, **given)
        forecast = {option: p for option, p in oracle.forecast(name, **given).items() if p}
        assert {o: share.value for o, share in options.shares.items() if share.value} == pytest.approx(forecast)
        for option in forecast:
            assert options.margin(option)[options.choosing(option) > 0].max() <= 1e-9


def test_breakdowns_and_risk_profiles_add_up_the_plays():
    for _, game, oracle, _, solution in solved():
        plays = oracle.plays({})
        parts = [sum(p * table(play) for play, p in plays) for table in game.utilities[SHE]]
        assert sorted(part.value for part in solution.breakdown().values()) == pytest.approx(sorted(parts))
        outcomes = sorted((oracle._utility(SHE, play), p) for play, p in plays)
        profile, left, tail = solution.risk_profile(), 0.3, 0
        for value, p in outcomes:
            tail, left = tail + value * min(p, left), left - min(p, left)
        assert profile.cvar(0.7) == pytest.approx((tail / 0.3, 0))
        threshold = float(outcomes[len(outcomes) // 2][0]) + 1e-6
        assert profile.exceedance(threshold).value == pytest.approx(
            sum(p for value, p in outcomes if value > threshold)
        )


def test_a_loaded_solution_decides_as_the_solution_does(tmp_path):
    for rng, game, _, _, solution in solved():
        solution.save(tmp_path / "saved.json")
        loaded = baid.load(tmp_path / "saved.json")
        for name, size in product(game.moves_of(SHE), range(4)):
            known = game.knows(name)
            given = {node: rng.choice(game.states[node]) for node in rng.sample(known, min(size, len(known)))}
            try:
                truth = solution.decide(name, **given)
            except baid.ModelError:
                continue
            try:
                assert loaded.decide(name, **given) == truth
            except baid.ModelError:  # only the model can tell what a part of her observations implies of the rest
                assert given and set(solution.policy(name).observes) - set(given)
