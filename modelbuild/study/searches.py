"""The spec's searches as problems for the engine, and the choice of the final model."""

from typing import NamedTuple

import numpy as np

from modelbuild.design.terms import Model, Term, lower_order
from modelbuild.errors import ModelbuildError
from modelbuild.linalg.arrays import Mask
from modelbuild.phrases import count
from modelbuild.search.measures import Measures
from modelbuild.search.problem import Outcome, Problem
from modelbuild.search.space import Space, rivals_of
from modelbuild.spec.document import KeyPath
from modelbuild.study.plan import Plan
from modelbuild.study.workspace import Workspace


class Choice(NamedTuple):
    name: str
    model: Model
    outcome: Outcome | None  # None for a formula


def _path(plan: Plan, name: str) -> KeyPath:
    return ("searches", list(plan.searches).index(name))


def _space(plan: Plan, terms: list[Term], strict: bool) -> Space:
    position = {term: i for i, term in enumerate(terms)}
    groups = [
        [[position[term] for term in form if term in position] for form in forms]
        for forms in plan.groups
    ]
    rivals = rivals_of(groups, len(terms))
    parents = lower_order(terms) if strict else [[] for _ in terms]
    parents = [
        [p for p in own if p not in other] for own, other in zip(parents, rivals, strict=True)
    ]
    kept = np.zeros(len(terms), bool)
    for term in plan.kept:
        kept[[position[term], *parents[position[term]]]] = True
    return Space([term.label for term in terms], parents, rivals, groups, kept)


def _start(plan: Plan, name: str, terms: list[Term], space: Space) -> Mask:
    search = plan.searches[name]
    start = search.start or ("full" if search.method == "backward" else "empty")
    model = space.kept.copy()
    if search.start in plan.formulas:
        written = set(plan.formulas[start].terms)
        for position, term in enumerate(terms):
            model[[position, *space.parents[position]]] |= term in written
    elif start == "full":
        model = space.full()
    if not space.permits(model):
        raise ModelbuildError(
            f"the search '{name}' would start with two forms of a one_of",
            "Check its start and the kept terms, whose parents are kept with them.",
        )
    fixed = model if search.method == "forward" else space.kept
    if search.max_terms is not None and fixed.sum() > search.max_terms:
        raise ModelbuildError(
            f"the search '{name}' must hold {count(fixed.sum(), 'term')}, which is above max_terms",
            "Raise max_terms, or keep fewer terms.",
        )
    return model


def pose(plan: Plan, workspace: Workspace, name: str) -> Problem:
    settings = plan.searches[name]
    terms = plan.terms_of(settings)
    space = _space(plan, terms, settings.hierarchy == "strict")
    return Problem(name, settings, space, workspace.layout(terms), _start(plan, name, terms, space))


def check_start(plan: Plan, workspace: Workspace, name: str) -> None:
    with plan.document.blame(_path(plan, name)):
        pose(plan, workspace, name).begin(workspace.triangle(plan.response))


def run_search(plan: Plan, workspace: Workspace, name: str, trail: bool = True) -> Outcome:
    with plan.document.blame(_path(plan, name)):
        return pose(plan, workspace, name).solve(workspace.triangle(plan.response), trail)


def choose(plan: Plan, workspace: Workspace, outcomes: dict[str, Outcome]) -> Choice:
    """The final model. A search that is not among `outcomes` is run, without a trail."""
    chosen = [ruling.decision.subjects[0] for ruling in plan.of_kind("choose")]
    name = next(iter([*chosen, *plan.searches]), None) or _best_formula(plan, workspace)
    if name in plan.formulas:
        return Choice(name, plan.formulas[name], None)
    outcome = outcomes.get(name) or run_search(plan, workspace, name, trail=False)
    terms = plan.terms_of(plan.searches[name])
    inside = [terms[position] for position in np.flatnonzero(outcome.scorer.inside)]
    inside.sort(key=lambda term: len(term.factors))
    return Choice(name, Model(plan.response, tuple(inside)), outcome)


def _best_formula(plan: Plan, workspace: Workspace) -> str:
    triangle = workspace.triangle(plan.response)

    def merit(name: str) -> tuple[bool, float]:
        model = plan.formulas[name]
        score = workspace.scorer(triangle, model.terms, model.intercept).now
        adj_r2 = Measures.of(triangle, model.intercept).adj_r2(score)
        # An uncentred R² is no rival to a centred one. Rounding must not settle a tie.
        return model.intercept, round(float(np.nan_to_num(adj_r2, nan=-np.inf)), 12)

    eligible = [
        name
        for name, model in plan.formulas.items()
        if model.response == plan.response and plan.respects_decisions(model)
    ]
    if not eligible:
        raise ModelbuildError(
            "every formula has an excluded term or lacks a kept one",
            "Add a formula that follows the decisions, or add a search.",
            plan.document.place(("decisions",), key=True),
        )
    return max(eligible, key=merit)
