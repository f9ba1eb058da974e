"""Sees through the exceptions in which torch.compile wraps others."""

# These only carry another exception, which is the one that says what went wrong.
_WRAPPERS = ("BackendCompilerFailed", "InductorError", "LoweringException", "TorchRuntimeError")


def innermost(error: BaseException) -> BaseException:
    while type(error).__name__ in (*_WRAPPERS, "InternalTorchDynamoError"):
        inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    return error
