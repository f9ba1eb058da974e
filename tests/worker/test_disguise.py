"""A program in made-up words holds none of the user's, and computes what it did."""

import ast
import random
import re
import textwrap

import pytest
from fxreduce_worker.source import disguise, project, vocabulary

PUBLIC = set(vocabulary.words())

# Each `Mark` becomes a marker word of its own.
PIECES = [
    """
    class MarkA(torch.nn.Module):
        '''MarkB.'''
        MarkC = 3
        def __init__(self, MarkD=2):
            super().__init__()
            self.MarkE = torch.nn.Identity()
            self.register_buffer("MarkF", torch.ones(2) * MarkD)
        @property
        def MarkG(self):
            return self.MarkC
        def forward(self, MarkH, *, dim):
            return (self.MarkE(MarkH) * self.MarkF * self.MarkG).sum(dim=dim)
    out.append(MarkA(MarkD=4)(torch.ones(2), dim=0).item())
    """,
    """
    MarkA = {"MarkB MarkC": 1, "MarkD": 2}
    MarkE = dict(MarkF=5)
    def MarkG(MarkF, **MarkH):
        return MarkF + MarkH["MarkD"] + len(f"MarkI {MarkF:>4}") * 0
    out.append(MarkG(**MarkE, MarkD=MarkA["MarkB MarkC"]))
    """,
    """
    import types, collections as MarkA
    MarkB = types.SimpleNamespace(MarkC=7)
    MarkD = MarkA.namedtuple("MarkE", "MarkF MarkG")
    out.append(getattr(MarkB, "MarkC") + MarkB.MarkC + MarkD(MarkF=1, MarkG=2).MarkG)
    """,
    """
    class MarkA(ValueError):
        pass
    def MarkB():
        MarkC = 0
        def MarkD():
            nonlocal MarkC
            global MarkE
            MarkC = MarkE = 9
            raise MarkA("MarkF %s MarkG" % b"MarkH")
        try:
            MarkD()
        except MarkA as MarkI:
            return MarkC + len(MarkI.args)
    out.append([MarkJ for MarkJ in [MarkB(), MarkE]])
    """,
    """
    import argparse, os
    MarkA = argparse.ArgumentParser()
    MarkA.add_argument("--MarkB-MarkC")
    MarkD = vars(MarkA.parse_args(["--MarkB-MarkC", "MarkE"]))
    os.chdir("/") if False else ("/MarkF/MarkG.py", never.MarkH) if False else None
    out.append(len(MarkD))
    """,
]


def computed(tree):
    names = {"out": []}
    exec(compile(ast.unparse(tree), "program", "exec"), names)
    return names["out"]


def disguised(text, **unchanged):
    tree = ast.parse(text)
    wanted = disguise.private_parts(tree, PUBLIC, []) | {"numbers": {}} | unchanged
    disguise.disguised(tree, PUBLIC, project.Project([]), wanted)
    return tree


@pytest.mark.parametrize("seed", range(20))
def test_no_marker_is_left_and_the_results_are_the_same(seed):
    chance = random.Random(seed)

    def marked(piece):
        words = {c: f"{chance.choice('zZ')}qx{chance.randrange(10**9)}" for c in "ABCDEFGHIJ"}
        return re.sub("Mark(.)", lambda found: words[found[1]], textwrap.dedent(piece))

    text = "import torch\n" + "".join(map(marked, chance.choices(PIECES, k=3)))
    tree = disguised(text)
    assert "qx" not in ast.unparse(tree)
    assert computed(tree) == computed(ast.parse(text))
    left = disguise.private_parts(ast.parse(ast.unparse(tree)), PUBLIC, [])
    assert (left["names"], left["texts"]) == ([], [])


def test_names_are_those_that_a_person_would_choose():
    text = """
        import torch
        class Ranker(torch.nn.Module):
            def gather_up(self, states):
                return self.head(states)
        def score(batch):
            return Ranker().gather_up(batch).mean(dim=0)
        fast = torch.compile(score, fullgraph=True)
    """
    words = re.findall(r"\w+", ast.unparse(disguised(textwrap.dedent(text))))
    assert {"Model", "method", "f", "x", "compiled", "dim", "fullgraph", "mean"} <= set(words)


def test_a_variable_that_is_read_becomes_a_text_and_an_op_keeps_its_two_names_alike():
    text = "k = os.environ['API_KEY']\ncustom_op('acme::blend')\ntorch.ops.acme.blend(k)"
    tree = ast.unparse(disguised("import os, torch\n" + text))
    assert "k = 'text1'" in tree and "acme" not in tree and "blend" not in tree
    assert re.search(r"'(\w+)::(\w+)'\)\ntorch.ops.\1.\2\(", tree)
