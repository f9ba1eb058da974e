"""A test's checks become plain Python, in which only the one that failed can fail."""

import ast
import textwrap

import pytest
import torch
from fxreduce_worker.source.assertions import Restater, Style


def restated(text, failed_line, style=Style.PLAIN, of_tensors=False):
    tree = ast.parse(textwrap.dedent(text))
    restater = Restater(style, ("t.py", failed_line), of_tensors)
    restater.restate(tree, "t.py")
    imports = "".join(f"import {name}\n" for name in restater.imports)
    return imports + ast.unparse(ast.fix_missing_locations(tree))


@pytest.mark.parametrize("style", [Style.PLAIN, Style.BREAKING, Style.CHECK_LAST])
@pytest.mark.parametrize(
    "check, good, bad",
    [
        ("self.assertFalse(x or 0)", 0, 1),
        ("self.assertIn(x, [1] + [2])", 2, 3),
        ("self.assertEqual(x, 1, 'words')", 1, 2),
        ("self.assertRegex(x, 'a+b')", "aab", "b"),
        ("self.assertRaises(ZeroDivisionError, divmod, 1, x)", 0, 1),
        ("with self.assertRaisesRegex(ValueError, 'base 1.'): int(x)", "z", "1"),
        ("with self.assertRaisesRegex(Exception, 'literal'): int(x)", "z", None),
        ("with pytest.raises(KeyError, match='k'): {'a': 1}[x]", "k", "a"),
    ],
)
def test_the_failed_check_holds_exactly_where_it_did(check, good, bad, style):
    script = restated(check, 1, style)
    exec(script, {"x": good, "torch": torch})
    with pytest.raises(AssertionError):
        exec(script, {"x": bad, "torch": torch})


@pytest.mark.parametrize("style", [Style.PLAIN, Style.BREAKING])
def test_the_other_checks_keep_only_their_effects(style):
    text = """
        self.assertTrue(seen.append(1))
        with self.subTest(n=2):
            with self.assertRaises(KeyError):
                {}[seen.append(2)]
        seen.append(3)
    """
    names = {"seen": [], "torch": torch}
    exec(restated(text, 0, style), names)
    assert names["seen"] == [1, 2, 3]


def test_torchs_own_equality_is_that_of_tensors():
    script = restated("self.assertEqual(a, b, atol=1, rtol=0, msg='m')", 1, of_tensors=True)
    assert script == "torch.testing.assert_close(a, b, atol=1, rtol=0)"
