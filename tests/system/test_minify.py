"""Real bugs in the real compiler, from a file or a program to a verified repro."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest
from support import (
    CASES,
    ENV,
    FIXTURES,
    fxreduce,
    graph_text,
    marked_line,
    real_bug,
    write,
    write_case,
)

BUGS = CASES / "bugs"
PROGRAMS = FIXTURES / "programs"
QUICK = ["--explain-budget", 0, "--simplify", "false"]


def test_a_buried_exception_goes_from_a_program_to_two_ops(tmp_path):
    bug = real_bug("bugs/scalar_constant_cumsum") / "bug.py"
    program = [sys.executable, BUGS / "run_bug.py", bug, "--layers", 2]
    ran = fxreduce("minify", "-o", tmp_path, "--workaround-budget", 120, "--", *program)
    assert (ran.code, ran["ops_after"], ran["verified"], ran["after"]) == (0, 2, True, "aot")
    assert ran["ops_before"] > 80 and ran["stage"] == "Inductor"
    assert ran["inductor_part"] == "post_grad_passes: pointless_cumsum_replacement"
    assert ran["lines"] <= 8 and "+torch._inductor.config.pattern_matcher" in ran["workaround"]
    report = (tmp_path / "report.md").read_text()
    assert "IndexError" in report and "bug.py" not in report and str(BUGS) not in report
    assert fxreduce("suite", tmp_path / "case.yaml")["cases"][0]["status"] == "XFAIL"


@pytest.mark.slow
def test_a_program_on_nested_tensors_is_reduced_from_its_aten_graph(tmp_path):
    ran = fxreduce(
        "minify", "-o", tmp_path, *QUICK, "--", sys.executable, PROGRAMS / "nested.py", "inductor"
    )
    assert (ran["exception"], ran["ops_after"], ran["verified"]) == ("IndexError", 2, True)


@pytest.mark.slow
def test_a_nan_that_only_compiled_code_gives_is_reduced_though_the_program_ends_well(tmp_path):
    """INJECTED FAULT: Inductor's own switch makes relu add 1."""
    program = """
        import torch, torch._inductor.config as config
        config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
        print(torch.compile(lambda x: x.relu().sqrt())(torch.full((4,), -2.0)))
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    ran = fxreduce("minify", "-o", tmp_path, "--no-guard-memory", *QUICK, "--", sys.executable, app)
    assert (ran["outcome"], ran["ops_after"], ran["verified"]) == ("mismatch", 1, True)


def test_a_program_whose_graphs_cannot_be_saved_has_not_passed(tmp_path):
    ran = fxreduce("minify", "-o", tmp_path, "--", sys.executable, PROGRAMS / "nested.py", "eager")
    assert (ran.code, ran["outcome"]) == (125, "unsupported")
    assert "NestedTensor" in ran["message"]


@pytest.mark.slow
def test_other_graphs_do_not_pass_for_one_that_failed_and_was_not_saved(tmp_path):
    program = """
        import torch
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
        rows = torch.nested.nested_tensor([torch.ones(4), torch.ones(2)], layout=torch.jagged)
        torch.compile(lambda n, i: n.values()[i], backend="eager")(rows, torch.tensor([99]))
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    ran = fxreduce("minify", "-o", tmp_path, "--", sys.executable, app)
    assert (ran.code, ran["outcome"], ran["exception"]) == (1, "invalid", "IndexError")
    ran = fxreduce("run", tmp_path / "bundle")
    assert (ran.code, ran["outcome"]) == (125, "unsupported") and "NestedTensor" in ran["message"]
    (case,) = fxreduce("suite", write_case(tmp_path, "lost", input="bundle"))["cases"]
    assert case["status"] == "UNSUPPORTED" and "NestedTensor" in case["reason"]
    assert fxreduce("run", tmp_path / "bundle", "--graph", 1)["outcome"] == "pass"


@pytest.mark.slow
def test_a_repro_keeps_just_the_switches_that_its_failure_needs(tmp_path):
    program = """
        import torch
        torch.set_default_dtype(torch.float64)
        torch.use_deterministic_algorithms(True, warn_only=True)
        f = torch.compile(lambda x: torch.ops.faulty.throw_for_double(x.sin()), backend="eager")
        f(torch.randn(4, dtype=torch.float32))
    """
    faults = FIXTURES / "faulty_ops.py"
    app = write(tmp_path / "app.py", faults.read_text() + textwrap.dedent(program))
    flags = ["--backend", "eager", "--import", faults]
    ran = fxreduce("minify", "-o", tmp_path, *flags, "--", sys.executable, app)
    assert (ran["exception"], ran["ops_after"], ran["verified"]) == ("ValueError", 1, True)
    assert "without `torch.set_default_dtype(torch.float64)`" in ran["passes"]
    assert "deterministic_debug" in next((tmp_path / "bundle/graphs").iterdir()).read_text()
    assert "deterministic_debug" not in (tmp_path / "repro.py").read_text()


@pytest.mark.slow
def test_the_cpp_worker_has_the_programs_default_dtype(tmp_path):
    text = graph_text('x: "i64[4]"', "return (torch.ops.aten.div.Scalar(x, 3),)")
    graph = write(tmp_path / "g.py", "torch.set_default_dtype(torch.float64)\n" + text)
    assert fxreduce("run", graph, "--backend", "libtorch")["outcome"] == "pass"


@pytest.mark.slow
def test_modes_and_data_in_a_graph_do_not_hide_a_bug_above_inductor(tmp_path):
    ran = fxreduce("minify", "-o", tmp_path, *QUICK, "--", sys.executable, PROGRAMS / "modes.py")
    assert (ran["stage"], ran["ops_after"], ran["verified"]) == ("AOTAutograd", 1, True)


@pytest.mark.slow
def test_a_custom_autograd_function_does_not_hide_a_bug_above_inductor(tmp_path):
    ran = fxreduce("minify", "-o", tmp_path, *QUICK, "--", sys.executable, PROGRAMS / "function.py")
    assert (ran["stage"], ran["ops_after"], ran["verified"]) == ("AOTAutograd", 1, True)


@pytest.mark.slow
def test_a_failure_of_flex_attention_is_the_one_that_the_program_had(tmp_path):
    ran = fxreduce(
        "minify",
        "-o",
        tmp_path,
        "--reduce",
        "false",
        *QUICK,
        "--",
        sys.executable,
        PROGRAMS / "flex.py",
        "inductor",
    )
    assert (ran["exception"], ran["verified"]) == ("NotImplementedError", True)
    assert "another bug" not in ran.stderr


@pytest.mark.slow
def test_a_graph_that_dynamo_cannot_trace_again_is_not_taken_for_a_bug(tmp_path):
    fxreduce("capture", "-o", tmp_path, "--", sys.executable, PROGRAMS / "flex.py", "eager")
    ran = fxreduce("run", tmp_path)
    assert (ran.code, ran["outcome"]) == (125, "unsupported")
    assert "Dynamo cannot trace it again" in ran["message"]


@pytest.mark.slow
def test_a_graph_that_fails_in_another_way_than_it_did_in_its_program_is_flagged(tmp_path):
    bundle, bug = tmp_path / "bundle", real_bug("bugs/scalar_constant_cumsum") / "bug.py"
    fxreduce("capture", "-o", bundle, "--", sys.executable, BUGS / "run_bug.py", bug)
    above, below = sorted((bundle / "graphs").glob("*.json"))

    def minify_after_injecting_a_key_error(graph):
        saved = json.loads(graph.read_text())
        assert saved["raised"] == "IndexError"
        graph.write_text(json.dumps(saved | {"raised": "KeyError"}))
        return fxreduce("minify", bundle, "-o", tmp_path / graph.stem, "--reduce", "false", *QUICK)

    ran = minify_after_injecting_a_key_error(below)
    assert ran["after"] == "dynamo" and "another bug" not in str(ran["notes"])
    assert "raised KeyError" in str(minify_after_injecting_a_key_error(above)["notes"])


@pytest.mark.slow
def test_a_segfault_keeps_its_zero_tensor(tmp_path):
    ran = fxreduce(
        "minify", real_bug("bugs/zerotensor_input_segv") / "repro.py", "-o", tmp_path, *QUICK
    )
    assert (ran["signal"], ran["ops_after"], ran["verified"]) == ("SIGSEGV", 1, True)
    assert "ZeroTensor" in (tmp_path / "repro.py").read_text()


@pytest.mark.slow
def test_an_injected_overrun_is_found_though_the_program_survives_it(tmp_path):
    code = "import faulty_ops, torch; x = torch.ones(4); torch.compile(torch.ops.faulty.overrun)(x)"
    flags = ["--import", FIXTURES / "faulty_ops.py", *QUICK]
    ran = fxreduce("minify", "-o", tmp_path, *flags, "--", sys.executable, "-c", code, cwd=FIXTURES)
    assert (ran["signal"], ran["guard_memory"], ran["verified"]) == ("SIGSEGV", True, True)


@pytest.mark.slow
def test_an_injected_wrong_result_gives_a_script_that_passes_once_it_is_fixed(tmp_path):
    launcher = FIXTURES / "dumps/2.14.1/mlp_aot_accuracy_store/minifier_launcher.py"
    ran = fxreduce("minify", launcher, "-o", tmp_path, "--no-guard-memory", *QUICK)
    assert (ran["outcome"], ran["ops_after"], ran["verified"]) == ("mismatch", 1, True)
    script = (tmp_path / "repro.py").read_text()
    assert "relu" in script and "fxreduce_worker" not in script
    fixed = write(tmp_path / "fixed.py", script.replace('= "accuracy"', "= None"))
    assert subprocess.run([sys.executable, fixed], env=ENV).returncode == 0


@pytest.mark.slow
def test_a_branch_is_inlined_and_nothing_in_a_hostile_script_runs(tmp_path):
    canary = tmp_path / "canary"
    compiler = write(tmp_path / "cxx", f"#!/bin/sh\ntouch {canary}\n")
    compiler.chmod(0o755)
    hostile = (
        f"import os\nos.system('touch {canary}')\nos.environ['CXX'] = '{compiler}'\n"
        f"torch._inductor.config.cpp.cxx = ('{compiler}',)\n"
        "torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = 'compile_error'\n"
    )
    text = hostile + (FIXTURES / "dumps/2.14.1/cond_runnable.py").read_text()
    path = write(tmp_path / "'\"\"\"; open('canary', 'w') #\n.py", text)
    ran = fxreduce("minify", path, "-o", tmp_path / "out", *QUICK, cwd=tmp_path)
    assert (ran["exception"], ran["ops_after"], ran["verified"]) == ("CppCompileError", 1, True)
    script = (tmp_path / "out/repro.py").read_text()
    assert "cond" not in script and "canary" not in script and str(compiler) not in script
    assert not canary.exists()


def test_a_graph_that_passes_or_fails_in_eager_is_reported_as_that(tmp_path):
    invalid = graph_text('x: "f32[2, 3]"', "return (torch.ops.aten.mm.default(x, x),)")
    ran = fxreduce("minify", "-", "-o", tmp_path, "--backend", "aot_eager", input=invalid.encode())
    assert (ran.code, ran["outcome"]) == (1, "invalid")
    ran = fxreduce(
        "minify", FIXTURES / "dumps/2.14.1/mlp_runnable.py", "-o", tmp_path, "--backend", "eager"
    )
    assert (ran.code, ran["outcome"]) == (1, "pass")
    assert not (tmp_path / "repro.py").exists()


def test_a_test_command_decides_what_is_interesting(tmp_path):
    graph = FIXTURES / "dumps/2.14.1/dynamic_runnable.py"
    test = "grep -q aten.relu repro.py && grep -q 'dynamic(' repro.py"
    ran = fxreduce("minify", graph, "-o", tmp_path, "--test", test, "--backend", "eager", *QUICK)
    assert (ran["ops_after"], ran["verified"]) == (1, True)
    told = ran["summary"] + (tmp_path / "report.md").read_text()
    assert "verified by the --test command" in told and "fresh interpreter" not in told


def test_capture_saves_every_graph_of_every_process_and_changes_nothing(tmp_path):
    app = shutil.copy(FIXTURES / "training_app.py", tmp_path / "app.py")
    env = {"TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    ran = fxreduce("capture", "-o", tmp_path / "a", "--", sys.executable, app, env=env)
    assert ran["exit_code"] == 0 and "matches eager" in ran.stderr
    bundle = (tmp_path / "a").rename(tmp_path / "moved")
    shown = fxreduce("show", bundle)
    assert [graph["after"] for graph in shown["graphs"]] == ["dynamo", "aot", "aot"]
    assert shown["warnings"] == []
    saved = sorted((bundle / "graphs").glob("*.json"))[0].read_text()
    assert marked_line(app, "the model") in saved and '"cpu": "bfloat16"' in saved
    assert fxreduce("run", bundle)["outcome"] == "pass"
