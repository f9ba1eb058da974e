"""Spares Inductor the test builds with which it finds the vector ISA."""

from torch._inductor import config, cpu_vec_isa


def trust_every_isa() -> set[str]:
    """Returns the set that gets the code of each test build that is left out from now on."""
    asked: set[str] = set()

    def check_build(_isa: object, code: str) -> bool:
        asked.add(code)
        return True

    config.cpp.vec_isa_ok = True
    cpu_vec_isa.VecISA.check_build = check_build
    return asked
