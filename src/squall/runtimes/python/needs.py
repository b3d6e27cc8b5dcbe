"""Tells an error in the set-up from an error in the app."""

import shlex
from pathlib import Path

from squall.app import Function
from squall.engine.invocation import Failure
from squall.engine.notes import Need
from squall.runtimes.bundle import Bundle
from squall.runtimes.python.bootstrap import RuntimeFault

_DISTRIBUTIONS = {
    "aws_lambda_powertools": "aws-lambda-powertools",
    "aws_xray_sdk": "aws-xray-sdk",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "grpc": "grpcio",
    "jose": "python-jose",
    "jwt": "PyJWT",
    "MySQLdb": "mysqlclient",
    "opensearchpy": "opensearch-py",
    "PIL": "pillow",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}


def need_behind(
    error: BaseException, failure: Failure, function: Function, bundle: Bundle
) -> Need | None:
    """What is missing, if the code could not even be loaded."""
    cause = error.__cause__ if isinstance(error, RuntimeFault) else error
    where = failure.site or function.origin.of("handler")
    if isinstance(cause, ModuleNotFoundError) and cause.name and failure.site:
        text = f"{function.id} imports {cause.name}, which is not installed."
        return Need("module", cause.name, text, _remedy(cause.name, bundle), True, where)
    if isinstance(error, RuntimeFault) and "arshalError" not in error.kind:
        text = f"{function.id} cannot start ({error.kind}): {error}."
        fix = "Correct that line." if failure.site else "Check the function's Handler and CodeUri."
        return Need("code", function.id, text, fix, True, where)
    return None


def _remedy(module: str, bundle: Bundle) -> str:
    top = module.partition(".")[0]
    if any(Path(folder, top).exists() for folder in bundle.paths):
        return f"{top} is there, but has no {module}. Check the name, or the package's version."
    package = shlex.quote(_DISTRIBUTIONS.get(top, top))
    fix = f"Install it in the project's virtualenv:\n  pip install {package}"
    if bundle.shown_as is None:
        listed = shlex.quote(str(Path(bundle.code, "requirements.txt")))
        fix += f"\nor list it, and Squall will install it:\n  echo {package} >> {listed}"
    for arn in bundle.unknown_layers[:1]:
        fix += f'\nIf a layer brings it, say so in the drill:\nlayers:\n  "{arn}": [{package}]'
    return fix
