"""Finds the user's own names, texts and numbers in a program, and puts others in their place.

Each of the user's words gets one new word wherever it stands, so the program mostly does what it
did. Whether it still fails is for a trial to say. It imports no torch.
"""

import ast
import builtins
import itertools
import re
import string
from collections.abc import Iterator
from typing import Any

from . import project

Json = dict[str, Any]

_PLAIN_NAME = re.compile(
    r"_|__\w+__|[A-Za-z]\d*|(Model|Function|Error|Helper|layer|value|method|text|module)\d*"
    r"|self|cls|ctx|args|kwargs|model|compiled|forward|grad|got|expected|results?|out|nn|np|tl"
    r"|want|_orig_mod"
)
_FORMATS = re.compile(r"%[-\d.]*[a-z]|\{\w*(?:![rs])?(?::[-<>^\d.,]*[a-z%]?)?\}")
# Their keywords are the user's own words, as are those of what they return.
_TAKE_ANY_KEYWORD = (
    "dict",
    "SimpleNamespace",
    "Namespace",
    "OrderedDict",
    "partial",
    "replace",
    "format",
    "update",
)


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


class _Words:
    """Each place in a tree where a name of the user's stands."""

    def __init__(self, tree: ast.Module, public: set[str], own_modules: list[str]) -> None:
        self.places: list[tuple[Any, str]] = []  # A node, and its field that holds the name.
        self._public = public
        nodes = [*ast.walk(tree)]
        imports = [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        self._imported = {a.asname or a.name.partition(".")[0] for n in imports for a in n.names}
        aliases = {alias.asname for node in imports for alias in node.names}
        self._modules = self._imported - {name.partition(".")[0] for name in own_modules}
        # A base class, or Python itself, may look a class's members up by their names.
        bodies = [line for n in nodes if isinstance(n, ast.ClassDef) for line in n.body]
        members = {getattr(line, "name", "") for line in bodies}
        for line in bodies:
            targets = [*getattr(line, "targets", ()), getattr(line, "target", None)]
            members |= {target.id for target in targets if isinstance(target, ast.Name)}
        self._kept = (members & public) | set(dir(builtins)) | (self._imported - aliases)
        self.operators = (
            {
                word
                for n in nodes
                if isinstance(n, ast.Constant) and re.fullmatch(r"\w+::\w+", str(n.value))
                for word in str(n.value).split("::")
            }
            - {"aten", "prims"}
            - public
        )
        for node in nodes:
            self.places += [(node, field) for field in self._fields(node)]
        names = {getattr(node, field) for node, field in self.places}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            self.places += [(keyword, "arg") for keyword in self._keywords(call, names)]

    def _is_users(self, word: Any) -> bool:
        return isinstance(word, str) and word not in self._kept and not _PLAIN_NAME.fullmatch(word)

    def _fields(self, node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Attribute):
            is_users = node.attr not in self._public and _root(node) not in self._modules
            if (is_users or node.attr in self.operators) and self._is_users(node.attr):
                yield "attr"
        elif not isinstance(node, ast.keyword):
            fields = ["asname"] if isinstance(node, ast.alias) else ["id", "arg", "name", "rest"]
            yield from (field for field in fields if self._is_users(getattr(node, field, None)))

    def _keywords(self, call: ast.Call, names: set[str]) -> Iterator[ast.keyword]:
        callee = getattr(call.func, "attr", getattr(call.func, "id", ""))
        is_public = _root(call.func) in self._modules or callee in dir(builtins)
        is_public |= isinstance(call.func, ast.Attribute) and callee in self._public - {
            "forward",
            "apply",
            "__init__",
        }
        for keyword in call.keywords:
            takes_any = (
                callee in _TAKE_ANY_KEYWORD or callee in ("__init__", "apply") or not is_public
            )
            is_users = keyword.arg not in self._public or (keyword.arg in names and not is_public)
            if takes_any and is_users and self._is_users(keyword.arg):
                yield keyword

    def names(self) -> list[str]:
        ordered = sorted(self.places, key=lambda at: (at[0].lineno, at[0].col_offset))
        return [*dict.fromkeys([*(getattr(*place) for place in ordered), *sorted(self.operators)])]


def _texts(tree: ast.Module) -> Iterator[ast.Constant]:
    specs = [n.format_spec for n in ast.walk(tree) if isinstance(n, ast.FormattedValue)]
    in_specs = {id(part) for spec in specs if spec for part in ast.walk(spec)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield from [node] * (id(node) not in in_specs)


def _as_text(value: Any) -> str:
    text: str = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.encode(errors="replace").decode()


def _numbers(tree: ast.Module) -> Iterator[ast.Constant]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            yield node


def private_parts(tree: ast.Module, public: set[str], own_modules: list[str]) -> Json:
    """`public` are the words of torch and Python. Each list is in the program's order."""
    names = _Words(tree, public, own_modules).names()

    def is_private(text: str) -> bool:
        """Unless all its words are names, which are renamed in it."""
        words = re.findall(
            r"\w+",
            _FORMATS.sub(
                lambda form: form[0] * (form[0][1:2].isalpha() and form[0][0] == "{"), text
            ),
        )
        return not all(w in public or w in names or _PLAIN_NAME.fullmatch(w) for w in words)

    texts = [_as_text(node.value) for node in _texts(tree)]
    return {
        "names": names,
        "texts": [*dict.fromkeys(filter(is_private, texts))],
        "numbers": [*dict.fromkeys(repr(node.value) for node in _numbers(tree))],
    }


def _stems(tree: ast.Module, word: str) -> list[str]:
    """Plain names that suit what the word stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            if any(getattr(line, "name", "") == word for line in node.body):
                return ["method"]
            if node.name == word:
                bases = "".join(map(ast.unparse, node.bases))
                kinds = {
                    "Function": "Function",
                    "Error": "Error",
                    "Exception": "Error",
                    "Module": "Model",
                }
                return [next((kinds[base] for base in kinds if base in bases), "Helper")]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == word:
            return ["f", "g", "h"]
        elif isinstance(node, ast.alias) and node.asname == word:
            return ["module"]
        elif isinstance(node, ast.Assign):
            target, callee = node.targets[0], ast.unparse(getattr(node.value, "func", node.value))
            if getattr(target, "attr", "") == word:
                return ["layer" if "nn." in callee else "value"]
            if getattr(target, "id", "") == word and isinstance(node.value, ast.Lambda):
                return ["f", "g", "h"]
            if getattr(target, "id", "") == word and callee == "torch.compile":
                return ["compiled"]
    return [*"xyz", *string.ascii_lowercase[:5], *"uvw"]


class _Disguiser(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self.renamed: dict[str, str] = {}
        self._tree = tree
        self._taken = set(re.findall(r"\w+", ast.unparse(tree)))

    def new_word(self, old: str, stems: list[str]) -> str:
        if old not in self.renamed:
            numbered = (
                f"{stems[0]}{number}" for number in itertools.count(1 + (stems != ["text"]))
            )
            fresh = itertools.chain([] if stems == ["text"] else stems, numbered)
            self.renamed[old] = next(word for word in fresh if word not in self._taken)
            self._taken.add(self.renamed[old])
        return self.renamed[old]

    def rename(self, words: _Words, wanted: list[str]) -> None:
        for word in wanted:
            self.new_word(word, _stems(self._tree, word))
        for node, field in words.places:
            setattr(node, field, self.renamed.get(getattr(node, field), getattr(node, field)))
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Global | ast.Nonlocal):
                node.names = [self.renamed.get(name, name) for name in node.names]

    def _with_new_names(self, text: str, public: set[str]) -> str:
        return re.sub(
            r"\w+", lambda w: w[0] if w[0] in public else self.renamed.get(w[0], w[0]), text
        )

    def _made_up(self, text: str) -> str:
        if text.startswith("/"):
            return "."
        dashes = text[: len(text) - len(text.lstrip("-"))]
        # argparse makes an attribute of an option's name.
        word = text[len(dashes) :].replace("-", "_") if dashes else text
        forms = (self._with_new_names(form, set()) for form in _FORMATS.findall(text))
        # In an f-string it must stay apart from the fields beside it.
        before, after = (" " * (not dashes and not re.match(r"\w", text[at])) for at in (0, -1))
        return before + " ".join([dashes + self.new_word(word, ["text"]), *forms]) + after

    def replace_texts(self, wanted: list[str], public: set[str]) -> None:
        self._wanted = wanted
        self.visit(self._tree)
        for node in _texts(self._tree):
            text = _as_text(node.value)
            new = self._made_up(text) if text in wanted else self._with_new_names(text, public)
            if new != text:
                node.value = new.encode() if isinstance(node.value, bytes) else new

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """A variable that is read is not there under another name, so a text takes its place."""
        is_read = isinstance(node.ctx, ast.Load) and ast.unparse(node.value) == "os.environ"
        if is_read and getattr(node.slice, "value", None) in self._wanted:
            return node.slice
        return self.generic_visit(node)


def disguised(tree: ast.Module, public: set[str], own: project.Project, wanted: Json) -> Json:
    """Changes `tree`. `wanted` is like the private parts, but gives each number a new value.

    Returns the new word for each name and text.
    """
    disguiser = _Disguiser(tree)
    disguiser.rename(_Words(tree, public, own.imports_of(tree)[1]), wanted["names"])
    disguiser.replace_texts(wanted["texts"], public)
    for node in _numbers(tree):
        if (new := wanted["numbers"].get(repr(node.value))) is not None:
            node.value = int(new) if isinstance(node.value, int) else float(new)
    return disguiser.renamed
