version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/140219
tags: [bug]
expect:
  - torch: "==2.5"
    outcome: exception
    signature: "AttributeError in codegen: # object has no attribute # @ _generate < generate"
  - torch: ">2.5,<=2.8"
    outcome: exception
    signature: "CppCompileError in codegen: error # was not declared in this scope @ _run_compile_cmd < run_compile_cmd"
