"""CloudFormation's properties as the CDK's constructs name them."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from squall.app import App

# Those that take the same number or flag.
_PLAIN = {
    "BatchSize": "batchSize",
    "BisectBatchOnFunctionError": "bisectBatchOnError",
    "ContentBasedDeduplication": "contentBasedDeduplication",
    "MaximumRetryAttempts": "retryAttempts",
    "EventInvokeConfig.MaximumRetryAttempts": "retryAttempts",
    "MemorySize": "memorySize",
    "ParallelizationFactor": "parallelizationFactor",
    "ProvisionedThroughput.ReadCapacityUnits": "readCapacity",
    "ProvisionedThroughput.WriteCapacityUnits": "writeCapacity",
    "ReservedConcurrentExecutions": "reservedConcurrentExecutions",
    "ScalingConfig.MaximumConcurrency": "maxConcurrency",
    "ShardCount": "shardCount",
}
# Those that take a Duration in place of seconds.
_DURATIONS = {
    "MaximumBatchingWindowInSeconds": "maxBatchingWindow",
    "MaximumEventAgeInSeconds": "maxEventAge",
    "MaximumRecordAgeInSeconds": "maxRecordAge",
    "MessageRetentionPeriod": "retentionPeriod",
    "Timeout": "timeout",
    "VisibilityTimeout": "visibilityTimeout",
}
# Those that advice names, and whose values have another form.
_RESHAPED = {
    "BillingMode": "billingMode",
    "DeadLetterConfig": "deadLetterQueue",
    "DestinationConfig.OnFailure": "onFailure",
    "EventInvokeConfig.DestinationConfig.OnFailure": "onFailure",
    "FunctionResponseTypes: [ReportBatchItemFailures]": "reportBatchItemFailures: true",
    "MaximumConcurrency": "maxConcurrency",
    "OnFailure": "onFailure",
    "ReadCapacityUnits": "readCapacity",
    "RecursiveLoop": "recursiveLoop",
    "RedrivePolicy with a dead-letter queue": "deadLetterQueue",
    "RedrivePolicy": "deadLetterQueue",
    "WriteCapacityUnits": "writeCapacity",
}
_TERMS = _PLAIN | _DURATIONS | _RESHAPED
_ANY_TERM = "|".join(map(re.escape, sorted(_TERMS, key=len, reverse=True)))
_TERM = re.compile(rf"(?<![\w.])(?:{_ANY_TERM})(?!\.?\w)")


def reworded(advice: str, app: App, resource_id: str) -> str:
    """Advice about a resource, in the CDK's terms if the CDK made it."""
    resource = app.resources.get(resource_id)
    if resource is None or not resource.construct_path:
        return advice
    return _TERM.sub(lambda found: f"`{_TERMS[found[0]]}`", advice)


def as_props(settings: Mapping[str, Any], app: App) -> str:
    """A drill's `set` as TypeScript, or "" unless each entry is one prop of a construct."""
    by_construct = defaultdict(list)
    for name, value in settings.items():
        resource = app.owner_of(name)
        prop = _prop(name.removeprefix(f"{resource.id}."), value) if resource else ""
        if not (resource and resource.construct_path and prop):
            return ""
        path = resource.construct_path.removesuffix("/Resource")
        by_construct[f"// {path}, {resource.origin.location}"].append(prop)
    return "\n".join(line for heading, props in by_construct.items() for line in (heading, *props))


def _prop(path: str, value: Any) -> str:
    name = _PLAIN.get(path) or _DURATIONS.get(path)
    if name is None:
        return ""
    if value is None:
        return f"// remove {name}"
    return (
        f"{name}: Duration.seconds({value}),"
        if path in _DURATIONS
        else f"{name}: {json.dumps(value)},"
    )
