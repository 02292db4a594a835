import copy
import operator
import pickle

import pytest
from deap import gp

from genmodel.evolve.space.genes import Individual, genes, tree_of
from genmodel.formula import Formula

TREE, OTHER = (Formula.parse(text).tree for text in ("sin(a) * (b - 2)", "a + b"))


@pytest.mark.parametrize(
    "use",
    [
        *(len, bool, str, list, tuple, copy.copy, copy.deepcopy, gp.PrimitiveTree, gp.graph),
        lambda one: (one.height, one.root, one.searchSubtree(1), one[1:], [*reversed(one)]),
        lambda one: (one == genes(TREE), genes(TREE) == one, one != [], one == type(one)(genes(OTHER))),
        lambda one: (operator.add([], one), operator.iadd([], one), one + one, 2 * one),
        lambda one: (genes(TREE)[1] in one, one.index(genes(TREE)[1])),
        lambda one: list(map(str, [pickle.loads(pickle.dumps(one))])),
    ],
)
def test_an_individual_reads_as_deaps_own_tree_from_its_first_use(use):
    assert use(Individual(TREE)) == use(gp.PrimitiveTree(genes(TREE)))


def test_individuals_compare_by_their_genes():
    assert Individual(TREE) == Individual(TREE) != Individual(OTHER)


def test_any_change_to_the_list_changes_the_tree_and_leaves_copies_alone():
    one = Individual(TREE)
    twin = copy.deepcopy(one)
    one[one.searchSubtree(1)] = Individual(OTHER)
    assert one.tree == Formula.parse("(a + b) * (b - 2)").tree
    one.insert(0, genes(OTHER)[0])  # as DEAP's semantic operators do
    one.extend(Individual(OTHER))
    assert one.tree == Formula.parse("(a + b) * (b - 2) + (a + b)").tree
    assert twin.tree == tree_of(twin) == TREE
