"""Answers one question about Python source, with no torch: syntax.py FOLDER.

The question is in FOLDER/question.json, and the answer goes to FOLDER/answer.json.
"""

import json
import sys
from pathlib import Path

from fxreduce_worker.source import outline

folder = Path(sys.argv[1])
answer = outline.answer(json.loads((folder / "question.json").read_bytes()))
(folder / "answer.json").write_text(json.dumps(answer))
