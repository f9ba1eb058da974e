import json
import os
import re
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from support import (
    CASES,
    ENV,
    ROOT,
    by_name,
    command,
    dom_of,
    fxreduce,
    graph_text,
    real_bug,
    write,
    write_case,
)

SCENARIOS = CASES / "cudagraph/scenarios"
MODEL = {"runtime": "model"}
STALE = [{"outcome": "breach", "signature": "no-stale-read"}]


def modelled_cases(folder, count=12):
    """Cases that need no torch, and so take no time."""
    for i in range(count):
        scenario = SCENARIOS / ("sam2.yaml" if i % 2 else "sam2_fixed.yaml")
        write_case(
            folder, f"case{i}", scenario=scenario, settings=MODEL, expect=STALE if i % 3 else []
        )
    return folder


def statuses(ran):
    return {case["name"]: case["status"] for case in ran["cases"]}


@pytest.mark.slow
def test_the_shipped_cases_give_what_they_expect(tmp_path):
    ran = fxreduce(
        "suite",
        CASES,
        "--skip-tag",
        "slow",
        "--config",
        ROOT / "configs/nightly.yaml",
        "-o",
        tmp_path,
    )
    for case in ran["cases"]:
        if case["status"] == "UNSUPPORTED":
            assert "gpu: true" in Path(case["file"]).read_text(), case
        else:
            assert case["status"] in ("PASS", "XFAIL"), case
    bugs = [
        c["signature"] for c in ran["cases"] if c["name"].startswith("bugs/") and c["signature"]
    ]
    assert len(set(bugs)) == len(bugs) > 5
    assert ran.code == 0 and by_name(ran)["bugs/zerotensor_input_segv"]["status"] == "XFAIL"
    assert '<svg role="img" aria-label="graph"' in (tmp_path / "index.html").read_text()


def test_each_status_and_update_and_baseline(tmp_path):
    cases = tmp_path / "cases"
    write(cases / "ok.py", "")
    write(cases / "bad.py", "raise KeyError(7)")
    write(cases / "slow.py", "import time; time.sleep(60)")
    write(
        cases / "flaky.py",
        "import os\nif not os.path.exists('ran'):\n    open('ran', 'w'); os.abort()",
    )
    known = [{"outcome": "exception", "signature": "KeyError in run: #"}]
    other = [{"outcome": "crash", "signature": "SIGSEGV in run"}]
    write_case(cases, "PASS", program="ok.py")
    write_case(cases, "XFAIL", program="bad.py", expect=known)
    write(cases / "FAIL.case.yaml", "program: bad.py  # a comment\n")
    write(cases / "XPASS.case.yaml", f"program: ok.py\nexpect: {json.dumps(known)}\n")
    write(cases / "CHANGED.case.yaml", f"program: bad.py\nexpect: {json.dumps(other)}\n")
    write_case(cases, "FLAKY", program="flaky.py")
    write_case(cases, "TIMEOUT", program="slow.py", settings={"timeout": 0.5})
    write_case(cases, "UNSUPPORTED", program="ok.py", needs={"torch": "<2"})
    write(cases / "ERROR.case.yaml", "program: [unclosed\n")
    ran = fxreduce("suite", cases, "-o", tmp_path / "first", "--update")
    assert ran.code == 1 and len(ran["cases"]) == 9
    assert all(name == status for name, status in statuses(ran).items())
    assert {"CHANGED", "FAIL"} in [set(group["cases"]) for group in ran["new_failures"]]

    write(cases / "ok.py", "raise SystemExit(3)")
    ran = fxreduce(
        "suite", cases, "--baseline", tmp_path / "first/results.json", "--require", "all"
    )
    assert [statuses(ran)[name] for name in ("FAIL", "CHANGED", "UNSUPPORTED")] == [
        "XFAIL",
        "XFAIL",
        "FAIL",
    ]
    assert "# a comment" in (cases / "FAIL.case.yaml").read_text()
    assert {change["name"] for change in ran["changes"]["new"]} == {"PASS", "XPASS", "UNSUPPORTED"}
    assert [change["name"] for change in ran["changes"]["fixed"]] == ["FLAKY"]


def test_a_known_crash_does_not_cover_for_another_but_an_early_signature_matches(tmp_path):
    repro = real_bug("bugs/zerotensor_input_segv") / "repro.py"
    other = re.search(
        r'"(SIGSEGV in run \[.*)"', (CASES / "bugs/as_strided_far_past_view/case.yaml").read_text()
    )
    for name, signature in {"XFAIL": "SIGSEGV in run", "CHANGED": other[1]}.items():
        write_case(tmp_path, name, input=repro, expect={"outcome": "crash", "signature": signature})
    ran = fxreduce("suite", tmp_path, "--retries", 0)
    assert statuses(ran) == {"XFAIL": "XFAIL", "CHANGED": "CHANGED"}


def test_update_keeps_a_link_and_a_mode_and_says_what_it_changed(tmp_path):
    real = tmp_path / "real.yaml"
    real.write_text(f"scenario: {SCENARIOS / 'sam2.yaml'}\nsettings: {json.dumps(MODEL)}\n")
    real.chmod(0o640)
    link = tmp_path / "link.case.yaml"
    link.symlink_to(real)
    ran = fxreduce("suite", link, "--update")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    change = {"file": str(link), "torch": "", "was": "pass", "now": "no-stale-read"}
    assert ran["updated"] == [change]
    assert f'{link}: now expects "no-stale-read", in place of "pass"' in ran.stderr
    assert fxreduce("suite", real)["counts"] == {"XFAIL": 1}


def test_resume_runs_a_case_again_once_it_or_its_input_or_the_limit_has_changed(tmp_path):
    scenario = shutil.copy(SCENARIOS / "sam2.yaml", tmp_path / "input.yml")
    cases = modelled_cases(tmp_path / "cases", 2)
    write_case(cases, "edited", scenario=scenario, settings=MODEL)

    def resumed(*flags):
        ran = fxreduce("suite", cases, "-o", tmp_path / "out", "--resume", *flags)
        return ran.stderr.count("fxreduce: ["), statuses(ran)["edited"]

    assert [resumed(), resumed("-j", 1)] == [(3, "FAIL"), (0, "FAIL")]
    write_case(cases, "edited", scenario=scenario, settings=MODEL, expect=STALE)
    assert resumed() == (1, "XFAIL")
    shutil.copy(SCENARIOS / "sam2_fixed.yaml", scenario)
    assert resumed() == (1, "XPASS")
    assert resumed("--timeout", 7) == (3, "XPASS")


def test_require_goes_by_what_is_lacking_and_not_by_the_words_of_the_reason(tmp_path):
    custom = graph_text('x: "f32[4]"', "return (torch.ops.GPU.copy.default(x),)")
    write_case(tmp_path, "custom", input=write(tmp_path / "custom.py", custom))
    write_case(tmp_path, "card", program=write(tmp_path / "ok.py", ""), needs={"gpu": True})
    write_case(tmp_path, "trees", scenario=SCENARIOS / "sam2.yaml", settings={"runtime": "trees"})
    ran = fxreduce("suite", tmp_path, "--require", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "GPU" in by_name(ran)["custom"]["reason"]
    assert statuses(ran) == {"custom": "UNSUPPORTED", "card": "FAIL", "trees": "FAIL"}


@pytest.mark.slow
def test_minify_reduces_the_stale_read_of_a_checked_program(tmp_path):
    program = [CASES / "cudagraph/app.py", "sam2"]
    case = write_case(tmp_path, "checked", program=program, check=True, settings=MODEL)
    ran = fxreduce("suite", case, "-o", tmp_path / "out", "--minify", "--retries", 0)
    (group,) = ran["new_failures"]
    assert fxreduce("suite", Path(group["minified"], "case.yaml"))["counts"] == {"XFAIL": 1}
    fxreduce("suite", modelled_cases(tmp_path / "cases", 1), "-o", tmp_path / "out")
    assert not Path(group["minified"]).exists()


def test_no_case_is_an_error(tmp_path):
    assert fxreduce("suite", modelled_cases(tmp_path), "-k", "nothing").code == 2


def test_shards_merge_and_a_killed_one_is_reported_and_resumed(tmp_path):
    cases = modelled_cases(tmp_path / "cases")
    folders = [tmp_path / f"shard{k}" for k in (1, 2, 3)]
    for k, folder in enumerate(folders, 1):
        fxreduce("suite", cases, "--shard", f"{k}/3", "-o", folder)
    assert fxreduce("suite", "--merge", *folders[:2])["problems"] == ["shard 3/3 is missing"]
    log = max(
        (folder / "results.jsonl" for folder in folders),
        key=lambda path: path.read_text().count("\n"),
    )
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines[:2]) + lines[2][:40])
    assert "did not finish" in fxreduce("suite", "--merge", *folders)["problems"][0]
    resumed = fxreduce(
        "suite", cases, "--shard", f"{log.parent.name[-1]}/3", "-o", log.parent, "--resume"
    )
    assert resumed.stderr.count("fxreduce: [") == len(lines) - 2
    merged = fxreduce("suite", "--merge", *folders)
    assert merged["problems"] == [] and statuses(merged) == statuses(fxreduce("suite", cases))


@pytest.mark.skipif(
    not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs Slurm and root"
)
def test_three_shards_on_slurm_give_the_statuses_of_a_local_run(tmp_path):
    cases = modelled_cases(tmp_path / "it's $(cases)")
    words = command(
        "suite", cases, "-o", tmp_path / "o ut", "--slurm", "--shards", 3, "--partition", "test"
    )
    done = subprocess.run(
        [ROOT / "scripts/with-slurm", *words], capture_output=True, text=True, env=ENV, timeout=300
    )
    assert done.stdout, done.stderr
    merged = json.loads(done.stdout)
    assert merged["problems"] == [] and statuses(merged) == statuses(fxreduce("suite", cases))


def test_ctrl_c_cancels_the_job_on_the_cluster_that_has_it(tmp_path):
    """Slurm's commands are mocks."""
    sbatch = f"echo '41;other'; touch {tmp_path}/sent; exec sleep 60"
    for name, body in (("sbatch", sbatch), ("scancel", f'echo "$@" >{tmp_path}/cancelled')):
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{body}\n").chmod(0o755)
    flags = ["-o", tmp_path / "out", "--slurm", "--shards", 2, "--sbatch=-Mother"]
    env = ENV | {"PATH": f"{tmp_path}/bin:{ENV['PATH']}"}
    with subprocess.Popen(
        command("suite", modelled_cases(tmp_path / "cases"), *flags), env=env
    ) as ours:
        while not (tmp_path / "sent").exists() and ours.poll() is None:
            time.sleep(0.05)
        ours.send_signal(signal.SIGINT)
    assert (tmp_path / "cancelled").read_text() == "--clusters=other 41\n"


@pytest.fixture(scope="module")
def hostile_reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    attack = "document.title = 'ran'"
    text = f'</pre><script>{attack}</script><img src=x onerror="{attack}">]]>\x01\x1b'
    write(
        folder / "loud.py",
        f"import os; os.write(2, {text.encode() + bytes([0, 255])!r}); raise ValueError({text!r})",
    )
    write_case(folder, "loud", program="loud.py", link="javascript:document.title='ran'")
    write(
        folder / "named.case.yaml",
        f"name: {json.dumps(text)}\nscenario: {SCENARIOS}/sam2.yaml\nsettings: {json.dumps(MODEL)}",
    )
    body = """
        c = torch.ops.aten.cumsum.default(torch.ops.aten.full.default([], 3.0), 0)
        return (torch.ops.aten.mul.Tensor(x, c),)
    """
    write_case(folder, "graph", input=write(folder / "g.py", graph_text('x: "f32[4]"', body)))
    assert fxreduce("suite", folder, "-o", folder / "out", "--retries", 0).code == 1
    return folder / "out"


def test_hostile_text_gives_valid_xml_and_a_page_that_is_inert_in_a_browser(hostile_reports):
    failures = ET.parse(hostile_reports / "junit.xml").findall(".//failure")
    assert len(failures) == 3 and any("]]>" in failure.text for failure in failures)
    if not shutil.which("chromium"):
        pytest.skip("the XML is valid; the page needs chromium")
    dom = dom_of(
        hostile_reports / "index.html", ["script", "img", "svg", "tbody tr", "a[href^=java]"]
    )
    assert "<title>fxreduce suite 1,0,2,3,0</title>" in dom
