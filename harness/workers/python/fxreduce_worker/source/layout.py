"""Lays out a program in normal form as a person would: blank lines, quotes and short lines."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator

WIDTH = 120
_LONGEST_STRING = 80


def _tokens(line: str) -> list[tokenize.TokenInfo]:
    return list(tokenize.generate_tokens(io.StringIO(line).readline))


def _words(line: str) -> Iterator[tuple[str, str]]:
    """Each token with the space before it. An f-string is one token in every version of Python."""
    done = nesting = 0
    for token in _tokens(line):
        name = tokenize.tok_name[token.type]
        nesting += name.endswith("STRING_START") - name.endswith("STRING_END")
        if token.start[0] == 1 and token.string.strip() and not nesting:
            word = line[done : token.end[1]]
            done = token.end[1]
            yield word[: len(word) - len(word.lstrip())], word.lstrip()


def _double_quoted(word: str) -> str:
    plain = re.fullmatch(r"([fb]?)'([^'\"]*)'", word)
    if plain:
        return f'{plain[1]}"{plain[2]}"'
    # From Python 3.12 on, an f-string may hold its own quotes. Earlier ones cannot read that.
    nested = re.fullmatch(r"f'(?!'')(.*'.*)'", word)
    quotes = (q for q in ('"', '"""', "'''") if nested and q not in nested[1] + q[1:])
    return next((f"f{q}{word[2:-1]}{q}" for q in quotes), word)


def _in_pieces(word: str) -> list[str]:
    """A long string as several, which Python joins again."""
    if len(word) <= _LONGEST_STRING or word[0] not in "'\"":
        return [word]
    text, step = ast.literal_eval(word), _LONGEST_STRING // 2
    return [
        "(",
        *(_double_quoted(repr(text[i : i + step])) for i in range(0, len(text), step)),
        ")",
    ]


def _wrapped(indent: str, words: list[tuple[str, str]]) -> list[str]:
    """Breaks after commas where it can, and else between any two tokens."""
    lines, line, depth = [], indent, 0
    comma = 0
    for space, word in words:
        while len(line + space + word) > WIDTH - 2 and line.strip():
            cut = comma or len(line)
            lines.append(line[:cut] + ("" if comma or depth else " \\"))
            line, comma = f"{indent}    {line[cut:].lstrip()}", 0
        line += (space if line.strip() else "") + word
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        comma = len(line) if word == "," and depth else comma
    return [*lines, line]


def _restyled(line: str) -> list[str]:
    code = line.lstrip()
    indent = line[: len(line) - len(code)]
    words = [(space, _double_quoted(word)) for space, word in _words(code)]
    if len(line) <= WIDTH:
        return [indent + "".join(space + word for space, word in words)]
    return _wrapped(indent, [(space, piece) for space, word in words for piece in _in_pieces(word)])


def _blank_lines(tree: ast.Module) -> dict[int, int]:
    """How many go before each line."""
    blanks = {}
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    imports = ast.Import | ast.ImportFrom
    for node in ast.walk(tree):
        body = getattr(node, "body", None)
        for before, after in zip(body, body[1:]) if isinstance(body, list) else ():
            first = min(part.lineno for part in [after, *getattr(after, "decorator_list", [])])
            if isinstance(before, definitions) or isinstance(after, definitions):
                blanks[first] = 2 if node is tree else 1
            elif isinstance(before, imports) and not isinstance(after, imports):
                blanks[first] = 1
    return blanks


def laid_out(text: str) -> str:
    tree = ast.parse(text)
    blanks = _blank_lines(tree)
    lines = []
    try:
        for number, line in enumerate(text.split("\n")[:-1], 1):
            lines += [""] * blanks.get(number, 0) + _restyled(line)
        script = "".join(f"{line}\n" for line in lines)
        # The layout must never change what the program does.
        return script if ast.dump(ast.parse(script)) == ast.dump(tree) else text
    except (SyntaxError, tokenize.TokenError):
        return text
