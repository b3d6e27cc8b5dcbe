"""What AWS's managed policies allow, on any resource, and what the calls that move events need.

Source: https://docs.aws.amazon.com/aws-managed-policy/latest/reference/policy-list.html
"""

_LOGS = ("logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents")
_TRACES = ("xray:PutTraceSegments", "xray:PutTelemetryRecords")

MANAGED_POLICY_ACTIONS: dict[str, tuple[str, ...]] = {
    "AdministratorAccess": ("*",),
    "AmazonEventBridgeFullAccess": ("events:*", "scheduler:*", "pipes:*"),
    "AmazonKinesisFullAccess": ("kinesis:*",),
    "AmazonS3FullAccess": ("s3:*",),
    "AmazonS3ReadOnlyAccess": ("s3:Get*", "s3:List*", "s3:Describe*"),
    "AmazonSNSFullAccess": ("sns:*",),
    "AmazonSQSFullAccess": ("sqs:*",),
    "AWSLambda_FullAccess": ("lambda:*",),
    "AWSLambdaBasicExecutionRole": _LOGS,
    "AWSLambdaDynamoDBExecutionRole": (
        *_LOGS,
        "dynamodb:DescribeStream",
        "dynamodb:GetRecords",
        "dynamodb:GetShardIterator",
        "dynamodb:ListStreams",
    ),
    "AWSLambdaExecute": ("logs:*", "s3:GetObject", "s3:PutObject"),
    "AWSLambdaKinesisExecutionRole": (
        *_LOGS,
        "kinesis:DescribeStream*",
        "kinesis:GetRecords",
        "kinesis:GetShardIterator",
        "kinesis:ListShards",
        "kinesis:ListStreams",
        "kinesis:SubscribeToShard",
    ),
    "AWSLambdaRole": ("lambda:InvokeFunction",),
    "AWSLambdaSQSQueueExecutionRole": (
        *_LOGS,
        "sqs:DeleteMessage",
        "sqs:GetQueueAttributes",
        "sqs:ReceiveMessage",
    ),
    "AWSLambdaVPCAccessExecutionRole": (*_LOGS, "ec2:*NetworkInterface*"),
    "AWSXRayDaemonWriteAccess": _TRACES,
    "AWSXrayWriteOnlyAccess": _TRACES,
    "CloudWatchLambdaInsightsExecutionRolePolicy": _LOGS,
}

_NAMED_ALIKE = {
    "dynamodb": (
        "BatchGetItem", "BatchWriteItem", "DeleteItem", "GetItem", "PutItem", "Query", "Scan",
        "UpdateItem",
    ),
    "events": ("PutEvents",),
    "kinesis": ("PutRecord", "PutRecords"),
    "s3": ("DeleteObject", "GetObject", "PutObject"),
    "sns": ("Publish",),
    "sqs": ("DeleteMessage", "ReceiveMessage", "SendMessage"),
}  # fmt: skip

# The action that a call needs, by the service in its target's ARN and its operation.
CALL_ACTIONS = {
    **{(name, each): f"{name}:{each}" for name, calls in _NAMED_ALIKE.items() for each in calls},
    ("sns", "PublishBatch"): "sns:Publish",
    ("sqs", "DeleteMessageBatch"): "sqs:DeleteMessage",
    ("sqs", "SendMessageBatch"): "sqs:SendMessage",
}
