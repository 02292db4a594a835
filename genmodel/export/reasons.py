"""A row's reasons as code: the Shapley values, their ranking and their words, as `explain.reasons` finds them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from genmodel.explain.reasoning import Rules, Wording
from genmodel.explain.shapley import addends, at_reference, inner_sum, moves_of, reference, repeated
from genmodel.export.code import Code, fill_in, infix, joined, literal
from genmodel.export.language import combined
from genmodel.export.lowering import Lowering
from genmodel.formula.primitives import PRODUCT, SUM
from genmodel.formula.tree import columns_of, steps


@dataclass(frozen=True)
class Spelling:
    """What a language needs for reasons, beyond what a formula does. Strings are templates."""

    quote: Callable[[str], str]
    no_text: str
    equal: str
    floor: str
    greatest: str  # {0} is two or more numbers, with commas between them


def reason_codes(rules: Rules, lowering: Lowering, spelling: Spelling) -> list[Code]:
    """The code for `reason_1`, `effect_1`, `reason_2`..."""
    language, blank = lowering.language, lowering.blank.code

    def number(value: float) -> Code:
        return lowering.constant(value).code

    def step(code: Code, label: str, text: bool = False) -> Code:
        return replace(code, movable=True, label=label, named=True, text=text)

    effects, undefined = _effects(rules, lowering)
    effects = {name: step(code, f"{name}_effect") for name, code in effects.items()}
    words = {name: _words(rules.wordings[name], lowering, spelling) for name in effects}
    words = {name: step(code, f"{name}_words", text=True) if code.args else code for name, code in words.items()}
    # A key is an effect's size in whole units, and then its column's place, so no two are equal. It is 0 for no reason.
    keys = {}
    for place, (name, effect) in enumerate(effects.items()):
        size = effect if rules.adverse else lowering.bare("abs", [lowering.blank._replace(code=effect)]).code
        unit = -rules.resolution if rules.adverse == "low" else rules.resolution
        scaled = infix("{0} + {1}", SUM, infix("{0} / {1}", PRODUCT, size, number(unit)), number(0.5))
        units = step(fill_in(spelling.floor, scaled), f"{name}_size")
        key = fill_in("{0} * {1} - {2}", units, number(len(effects)), number(place))
        keys[name] = step(language.choose([(fill_in("{0} > 0", units), key)], number(0)), f"{name}_rank")

    codes, left = [], list(keys.values())
    for place in rules.places:
        top = fill_in(spelling.greatest, joined(",\n", [*left, number(0)]))
        if place == 1 and undefined:
            top = language.choose([(combined(language.either, undefined), number(0))], top)
        top = step(top, f"top_{place}")
        none = fill_in(spelling.equal, top, number(0))
        for answers, nothing in (words, literal(spelling.no_text)), (effects, blank):
            branches = [(fill_in(spelling.equal, top, keys[name]), answers[name]) for name in keys]
            codes.append(language.choose([(none, nothing), *branches], nothing))
        left = [language.choose([(fill_in("{0} < {1}", key, top), key)], number(0)) for key in keys.values()]
    return codes


def _effects(rules: Rules, lowering: Lowering) -> tuple[dict[str, Code], list[Code]]:
    """Each column's Shapley value, and the conditions under which a row has none."""
    formula, row = inner_sum(rules.model.formula), reference(rules.model)
    parts: dict[str, list[tuple[float, Code]]] = {name: [] for name in rules.model.formula.columns}
    undefined = []
    for factor, tree in addends(formula):
        names, origin = columns_of(tree), at_reference(formula, tree, row)
        leaves = [node for node in steps(tree) if node.column is not None]
        typical = dict(zip(leaves, formula.values(repeated(row, 1), leaves)[:, 0].tolist()))
        weights: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
        for i, joined_to, weight in moves_of(len(names)):
            weights[joined_to | 1 << i][i] += weight
            weights[joined_to][i] -= weight
        for bits in filter(None, weights):
            fixed = {leaf: value for leaf, value in typical.items() if not bits >> names.index(leaf.column) & 1}
            value = lowering.value(tree, fixed)
            if not fixed and value.facts.blank:
                undefined.append(fill_in(lowering.language.is_blank, value.code))
            change = infix("{0} - {1}", SUM, lowering.filled(value, origin).code, lowering.constant(origin).code)
            change = replace(change, movable=True, label="change") if origin else change.args[0]
            for i, weight in weights[bits].items():
                parts[names[i]].append((factor * weight, change))
    if (count := lowering.unreadable) is not None:
        undefined.append(fill_in("{0} > 0", count))
    return {name: _weighted_sum(each, lowering) for name, each in parts.items()}, undefined


def _weighted_sum(parts: Sequence[tuple[float, Code]], lowering: Lowering) -> Code:
    products = [infix("{0} * {1}", PRODUCT, lowering.constant(weight).code, code) for weight, code in parts]
    return reduce(lambda a, b: replace(infix("{0}\n+ {1}", SUM, a, b), movable=True), products)


def _words(wording: Wording, lowering: Lowering, spelling: Spelling) -> Code:
    otherwise = Code((spelling.quote(wording.otherwise),), 0)
    branches = [
        (fill_in("{0} > 0", lowering.value(test).code), Code((spelling.quote(text),), 0))
        for test, text in wording.cases
    ]
    return lowering.language.choose(branches, otherwise) if branches else otherwise
