"""How a handler uses Powertools' idempotency, which claims a key before it does the work."""

from squall.checks.source.reach import Reach
from squall.errors import Location


def unbounded_claim(reach: Reach) -> Location | None:
    """Where `@idempotent_function` is used, if nothing tells it how long the invocation has."""
    used = {
        name.removesuffix("()").rpartition(".")[2]: location
        for name, location in reach.decorators.items()
        if name.startswith("aws_lambda_powertools.")
    }
    is_told = "register_lambda_context" in reach.members or "lambda_context" in reach.words
    # `@idempotent` registers the context, perhaps with the same config.
    return None if is_told or "idempotent" in used else used.get("idempotent_function")
