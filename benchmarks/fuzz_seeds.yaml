# Valid inputs, which benchmarks/fuzz.py bends. The drills are for the template here.
template:
  Transform: AWS::Serverless-2016-10-31
  Resources:
    Worker:
      Type: AWS::Serverless::Function
      Properties:
        FunctionName: Worker
        Runtime: java21
        Handler: app.handler
        CodeUri: s3://code/worker.zip
        Events:
          Queue: {Type: SQS, Properties: {Queue: !GetAtt Jobs.Arn, FilterCriteria: {Filters: [{Pattern: '{"body": {"id": [{"exists": true}]}}'}]}}}
          Topic: {Type: SNS, Properties: {Topic: !Ref News, FilterPolicy: {n: [{numeric: [">", 0]}]}}}
          Bus: {Type: EventBridgeRule, Properties: {Pattern: {source: [shop]}}}
          Stream: {Type: Kinesis, Properties: {Stream: !GetAtt Clicks.Arn, StartingPosition: LATEST}}
          Table: {Type: DynamoDB, Properties: {Stream: !GetAtt Items.StreamArn, StartingPosition: LATEST}}
          Api: {Type: Api, Properties: {Path: "/orders/{id}", Method: post}}
    Jobs: {Type: AWS::SQS::Queue, Properties: {QueueName: Jobs, RedrivePolicy: {deadLetterTargetArn: !GetAtt Dead.Arn, maxReceiveCount: 2}}}
    Dead: {Type: AWS::SQS::Queue, Properties: {QueueName: Dead}}
    Line: {Type: AWS::SQS::Queue, Properties: {QueueName: Line.fifo, FifoQueue: true}}
    News: {Type: AWS::SNS::Topic, Properties: {TopicName: News, Subscription: [{Protocol: sqs, Endpoint: !GetAtt Dead.Arn}]}}
    Clicks: {Type: AWS::Kinesis::Stream, Properties: {Name: Clicks, ShardCount: 2}}
    Items:
      Type: AWS::DynamoDB::Table
      Properties:
        TableName: Items
        BillingMode: PAY_PER_REQUEST
        StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}
        AttributeDefinitions: [{AttributeName: id, AttributeType: S}, {AttributeName: n, AttributeType: N}]
        KeySchema: [{AttributeName: id, KeyType: HASH}]
        GlobalSecondaryIndexes:
          - {IndexName: by-n, KeySchema: [{AttributeName: n, KeyType: HASH}, {AttributeName: id, KeyType: RANGE}], Projection: {ProjectionType: ALL}}

drills:
  - seed: 2
    start: "2027-03-01T00:00:00Z"
    until: 1h30m
    account: {concurrency: 200}
    assume: {lambda.cold_start_ms: 400}
    load: {to: Jobs, count: 2, at: 1s, over: 10s, body: {id: "{id}"}, attributes: {kind: a, n: 1}}
    functions: {Worker: {memory: 100MB, cpu: 4ms, stand_in: {duration: {p50: 80ms, p99: 2s}, error_rate: 1%, fails_on: x, per_record: 1ms, init: 1s}}}
    expect: {done: ">= 99%", latency.p99: "< 2s", cost: "< $0.01", tables.Items.items: ["> 5", "<= 10"]}
  - load:
      - {to: default, source: shop, detail_type: Placed, rate: 2/s, for: 1s, arrivals: poisson}
      - {to: Clicks, key: "user-{n}", bodies: [a, {b: 1}], client: {retries: 2, backoff: 1s}}
      - {to: Line, key: a, deduplication_id: "{n}"}
      - {to: News, attributes: {n: 1}}
    faults: [{target: Worker, effect: slow, by: 2s, at: 1s, for: 5m, share: 0.5, skip: 1, times: 2}, {target: Clicks, effect: throttle, event: 2}]
    readers: [{stream: Clicks, count: 2, rate: 1/s, at: 1s, for: 5s}]
  - load:
      - {to: ServerlessRestApi, route: "POST /orders/1?a=b", headers: {x-a: b}, claims: {sub: me}, client: {timeout: 3s}}
      - {to: Items, body: {id: "{id}", n: 1, tags: [a]}}
      - {to: Worker, body: [1]}
    given: {items: {Items: [{id: a, n: 2}]}, environment: {Worker: {A: b}}, absent: [x]}
    http: [{url: "https://pay.example.com/*", method: POST, latency: 80ms, replies: [503, {body: {ok: true}, headers: {a: b}}], rate: 25/s, concurrency: 2, idempotency_key: order}]
    optional: ["https://pay.example.com/*"]
  - load: {to: Jobs}
    set: {Worker.Timeout: 6, Jobs.VisibilityTimeout: 40}
    changes: [{at: 1m, set: {Worker.ReservedConcurrentExecutions: 1}}]
    outside: {Audit: {Type: AWS::SNS::Topic}}
    imports: {a: b}
    fakes: {psycopg.connect: {latency: 5ms, max_connections: 20, side_effect: true}}

patterns:
  - {source: [shop, 1, null, true], detail: {a.b: [{prefix: a}, {suffix: {equals-ignore-case: b}}]}}
  - {n: [{numeric: [">", 0, "<=", 5]}, {exists: false}], ip: [{cidr: 10.0.0.0/24}, {cidr: "::1/64"}]}
  - {$or: [{a: [{anything-but: [a, b]}]}, {b: [{wildcard: "a*b\\*"}, {anything-but: {prefix: a}}]}]}
  - {a: [{anything-but: {wildcard: ["*a"]}}, {equals-ignore-case: A}, {anything-but: 1}]}
events:
  - {source: shop, n: 3, ip: 10.0.0.1, a: [a, 1], b: axb, detail: [{a: {b: ab}}, {a.b: 1}]}

intrinsics:
  Transform: AWS::LanguageExtensions
  Parameters: {Stage: {Type: String, Default: dev, AllowedValues: [dev]}, Names: {Type: CommaDelimitedList, Default: "a,b"}}
  Mappings: {Sizes: {dev: {wait: 5}}}
  Conditions:
    Dev: !Equals [!Ref Stage, dev]
    Both: !And [!Condition Dev, !Not [!Or [!Condition Dev, !Equals [1, 2]]]]
  Resources:
    Fn::ForEach::Topics: [Name, !Ref Names, {"Topic${Name}": {Type: AWS::SNS::Topic}}]
    Jobs:
      Type: AWS::SQS::Queue
      Condition: Dev
      Properties:
        QueueName: !Sub ["${Stage}-${AWS::Region}-${x}", {x: !Select [0, !Split [",", "a,b"]]}]
        DelaySeconds: !FindInMap [Sizes, !Ref Stage, wait, {DefaultValue: 1}]
        VisibilityTimeout: !If [Both, !Ref "AWS::NoValue", {Fn::Length: [1, 2]}]
    Setting:
      Type: AWS::SSM::Parameter
      Properties:
        Type: String
        Value: !Join
          - "-"
          - - !GetAtt Jobs.Arn
            - !Base64 "{{resolve:ssm:/a:1}}"
            - !Select [1, !Cidr [10.0.0.0/16, 2, 8]]
            - !Select [0, !GetAZs ""]
            - {Fn::ToJsonString: {a: !ImportValue b}}
            - "{{resolve:secretsmanager:a:SecretString:b}}"
  Outputs: {Url: {Value: !Ref Jobs, Export: {Name: !Sub "${Jobs.QueueName}"}}}

logs:
  - "2027-01-01T00:00:01.000Z REPORT RequestId: a\tDuration: 12.5 ms\tBilled Duration: 13 ms\tMemory Size: 128 MB\tMax Memory Used: 60 MB\tInit Duration: 1 ms\tStatus: timeout\n2027-01-01T00:00:01Z a Task timed out after 3.00 seconds"
  - "@timestamp,@duration,@memorySize,@maxMemoryUsed\n2027-01-01 00:00:00.000,12.5,128000000,60000000"
  - {events: [{timestamp: 1798761600000, logGroupName: /aws/lambda/Worker, message: "REPORT RequestId: a Duration: 9 ms Billed Duration: 9 ms Memory Size: 256 MB Max Memory Used: 255 MB Status: error Error Type: Runtime.OutOfMemory"}]}
  - {time: "2027-01-01T00:00:00Z", type: platform.report, record: {status: timeout, metrics: {durationMs: 3000, memorySizeMB: 128, maxMemoryUsedMB: 60}}}
  - {_aws: {Timestamp: 1798761600000, CloudWatchMetrics: [{Namespace: Squall/Guard}]}, FunctionName: Worker, Dependency: pay, Duration: [1, 900], Failures: 1, Timeouts: 1, Rejections: 0}
  - {results: [[{field: "@timestamp", value: "2027-01-01 00:00:00.000"}, {field: "@duration", value: "5"}, {field: "@memorySize", value: "128000000"}]]}

documents:
  - "a: &x {b: [1, -2.5e3, ~, true]}\n<<: *x\nc: !GetAtt A.B\nd: !Sub |\n  ${a}\ne:\n  - ? f\n    : !!str 1\n  - *x\n---\n"
  - '{"a": [1, -2.5e3, null, "b\u00e9\n"], "c": {"d": {}}}'

schedules: ["cron(0/5 1-2 ? * MON#1 *)", "cron(30 2 LW JAN-MAR,DEC ? 2027-2030)", "cron(0 8 3W * ? *)", "cron(0 0 ? 2 6L *)", rate(5 minutes), "at(2027-03-28T02:30:00)"]

metrics:
  - "Id,m1,m2\nStatusCode,Complete,Complete\nLabel,Worker IteratorAge (s),Worker Invocations\n2027/03/14 09:00:00,1200.5,5\n2027/03/14 09:01:00,1260,4\n2027/03/14 09:02:00,1320,5\n"
  - "Zeit;metric;value\n14.03.2027 09:00;Errors;1.200,5\n14.03.2027 09:00;Invocations;2000\n14.03.2027 09:01;Errors;30\n14.03.2027 09:01;Invocations;30"
  - {Label: Throttles, Datapoints: [{Timestamp: 1798761600, Sum: 50}, {Timestamp: 1798761660, Sum: 70}]}
  - MetricDataResults:
      - {Id: m1, Label: Worker IteratorAge, StatusCode: Complete, Timestamps: &times ["2027-01-01T00:00:00Z", 1798761660, 1798761720, 1798761780], Values: [100, 70000, 130000, 190000]}
      - {Id: m2, Label: Worker Invocations, Timestamps: *times, Values: [60, 20, 10, 10]}
      - {Id: m3, Label: Worker Errors, Timestamps: *times, Values: [0, 5, 5, 5], Messages: [{Code: a, Value: b}]}
      - {Id: m4, Label: Worker Duration Average, Timestamps: *times, Values: [80, 900, 900, 900]}
      - {Id: m5, Label: Worker Throttles, Timestamps: *times, Values: [0, 0, 9, 9]}
      - {Id: m6, Label: Clicks IncomingRecords, Timestamps: *times, Values: [600, 600, 900, 600]}
      - {Id: m7, Label: Jobs ApproximateAgeOfOldestMessage, Timestamps: *times, Values: [600, 660, 720, 780]}

traces:
  - Traces:
      - Id: 1-a
        Segments:
          - Document: '{"name": "Worker", "origin": "AWS::Lambda", "start_time": 1798761600, "end_time": 1798761603.1, "fault": true}'
          - Document: {name: Other, origin: "AWS::Lambda", inferred: true, start_time: 1798761600, http: {}, aws: {function_name: Other}}
          - Document:
              name: Worker
              origin: AWS::Lambda::Function
              start_time: 1798761600
              end_time: 1798761603
              cause: Task timed out
              subsegments:
                - name: Invocation
                  start_time: 1798761600.1
                  subsegments:
                    - {name: DynamoDB, namespace: aws, throttle: true, start_time: 1798761600.2, end_time: 1798761601, aws: {operation: PutItem, resource_names: [Items]}}
                    - {name: pay.example.com, namespace: remote, start_time: 1798761601.5}

letters:
  - body: &record {requestContext: {functionArn: &worker "arn:aws:lambda:us-east-1:123456789012:function:Worker:$LATEST", condition: RetriesExhausted}, requestPayload: {a: 1}, responsePayload: {errorType: KeyError, errorMessage: a 1}}
  - body: {source: lambda, detail-type: Failure, detail: *record}
  - body: {requestContext: {functionArn: *worker, condition: RetryAttemptsExhausted}, KinesisBatchInfo: &range {streamArn: "arn:aws:kinesis:us-east-1:123456789012:stream/Clicks", shardId: shardId-000000000000, startSequenceNumber: "1", endSequenceNumber: "2", batchSize: 2}}
  - body: {requestContext: {functionArn: *worker, condition: RetryAttemptsExhausted}, KinesisBatchInfo: *range, payload: {Records: [{kinesis: {sequenceNumber: "1"}}]}}
  - body: {Type: Notification, TopicArn: "arn:aws:sns:us-east-1:123456789012:News", Subject: a, Message: {a: 1}, UnsubscribeURL: "?SubscriptionArn=arn:aws:sns:us-east-1:123456789012:News:1", MessageAttributes: {a: {Type: Binary, Value: YQ==}, b: {Type: String, Value: b}}}
  - body: {Records: [{s3: {bucket: {name: files}, object: {key: aws/lambda/a}}}]}
  - {body: {a: 1}, attributes: {RequestID: a, ErrorCode: "200", ErrorMessage: b}}
  - body: {source: shop, detail-type: Placed, time: "2027-01-01T00:00:00Z", resources: [a], detail: {a: 1}}
    attributes: {RULE_ARN: "arn:aws:events:us-east-1:123456789012:rule/a", TARGET_ARN: "arn:aws:events:us-east-1:123456789012:event-bus/default", ERROR_CODE: a}
  - body: {QueueUrl: "https://sqs.us-east-1.amazonaws.com/123456789012/Jobs", MessageBody: a, MessageAttributes: {a: {DataType: String, StringValue: a}}}
    attributes: {SCHEDULE_ARN: &schedule "arn:aws:scheduler:us-east-1:123456789012:schedule/default/a", TARGET_ARN: "arn:aws:scheduler:::aws-sdk:sqs:sendMessage"}
  - {body: {FunctionName: Worker, Payload: "{}"}, attributes: {SCHEDULE_ARN: *schedule, TARGET_ARN: "arn:aws:scheduler:::aws-sdk:lambda:invoke"}}

# DynamoDB's expressions, with the item that they meet and the values that they may use.
expressions:
  - PutItem: {ConditionExpression: "attribute_not_exists(x) OR NOT (size(l[1].b) IN (:n, :n) AND contains(s, :t)) OR #n <> :n"}
  - UpdateItem: {UpdateExpression: "SET #n = if_not_exists(#n, :n) - :n, m.a = list_append(:l, l), l[5] = :t REMOVE x.y, l[0] ADD c :n DELETE s :s", ConditionExpression: "n >= :n"}
  - Query: {KeyConditionExpression: "n = :n AND id BETWEEN :t AND :t", FilterExpression: "begins_with(id, :t) OR attribute_type(l, :t)", ProjectionExpression: "id, l[1].b, m"}
item: {id: {S: L}, n: {N: "2"}, l: {L: [{"NULL": true}, {M: {b: {B: YQ==}}}]}, m: {M: {}}, x: {M: {}}, s: {SS: [a, b]}}
values: {":n": {N: "2"}, ":t": {S: L}, ":l": {L: []}, ":s": {SS: [a]}}

# A service, an operation and its parameters, as the JSON protocol spells them.
requests:
  - [sqs, SendMessage, {QueueUrl: Jobs, MessageBody: '{"id": 1}', DelaySeconds: 1, MessageAttributes: &attributes {n: {DataType: Number, StringValue: "1"}, b: {DataType: Binary, BinaryValue: YQ==}}, MessageSystemAttributes: {AWSTraceHeader: {DataType: String, StringValue: Root=1-a}}}]
  - [sqs, SendMessageBatch, {QueueUrl: Line.fifo, Entries: [{Id: a, MessageBody: a, MessageGroupId: a, MessageDeduplicationId: a}]}]
  - [sqs, ReceiveMessage, {QueueUrl: Line.fifo, MaxNumberOfMessages: 2, WaitTimeSeconds: 1, VisibilityTimeout: 1, AttributeNames: [All], MessageAttributeNames: [n.*], ReceiveRequestAttemptId: a}]
  - [sqs, DeleteMessageBatch, {QueueUrl: Dead, Entries: [{Id: a, ReceiptHandle: YQ==}]}]
  - [sqs, ChangeMessageVisibility, {QueueUrl: Dead, ReceiptHandle: a, VisibilityTimeout: 1}]
  - [sqs, SetQueueAttributes, {QueueUrl: Dead, Attributes: {VisibilityTimeout: "5", DelaySeconds: "0"}}]
  - [sqs, GetQueueAttributes, {QueueUrl: Jobs, AttributeNames: [All]}]
  - [sqs, ListQueues, {QueueNamePrefix: J, MaxResults: 1, NextToken: "0"}]
  - [sqs, StartMessageMoveTask, {SourceArn: "arn:aws:sqs:us-east-1:123456789012:Dead", MaxNumberOfMessagesPerSecond: 5}]
  - [events, PutEvents, {Entries: [{Source: shop, DetailType: a, Detail: '{"a": [1]}', EventBusName: default, Time: 1798761600, Resources: [a], TraceHeader: Root=1-a}]}]
  - [events, TestEventPattern, {EventPattern: '{"source": ["a"]}', Event: '{"source": "a", "id": "1", "account": "1", "time": "2027-01-01T00:00:00Z", "region": "a", "resources": [], "detail-type": "a"}'}]
  - [events, ListRules, {EventBusName: default, NamePrefix: a, Limit: 1}]
  - [kinesis, PutRecord, {StreamName: Clicks, Data: YQ==, PartitionKey: a, ExplicitHashKey: "1"}]
  - [kinesis, PutRecords, {StreamARN: "arn:aws:kinesis:us-east-1:123456789012:stream/Clicks", Records: [{Data: YQ==, PartitionKey: a}]}]
  - [kinesis, GetShardIterator, {StreamName: Clicks, ShardId: shardId-000000000000, ShardIteratorType: AT_TIMESTAMP, Timestamp: 1798761600}]
  - [kinesis, GetShardIterator, {StreamName: Clicks, ShardId: shardId-000000000000, ShardIteratorType: AT_SEQUENCE_NUMBER, StartingSequenceNumber: "1"}]
  - [kinesis, GetRecords, {ShardIterator: YQ==, Limit: 1}]
  - [kinesis, UpdateShardCount, {StreamName: Clicks, TargetShardCount: 3, ScalingType: UNIFORM_SCALING}]
  - [dynamodb, PutItem, {TableName: Items, ReturnValues: ALL_OLD, Item: {id: {S: a}, n: {N: "1.5"}, l: {L: [{"NULL": true}, {M: {b: {B: YQ==}}}]}, s: {SS: [a]}, t: {NS: ["1"]}}, ConditionExpression: "attribute_not_exists(id) OR NOT (size(l[1].b) IN (:n, :n) AND contains(s, :n))", ExpressionAttributeValues: {":n": {N: "2"}}}]
  - [dynamodb, UpdateItem, {TableName: Items, Key: &key {id: {S: a}}, ReturnValues: UPDATED_NEW, UpdateExpression: "SET #n = if_not_exists(#n, :n) + :n, m = list_append(:l, :l) REMOVE l[0] ADD c :n DELETE s :s", ExpressionAttributeNames: {"#n": n}, ExpressionAttributeValues: {":n": {N: "2"}, ":l": {L: []}, ":s": {SS: [a]}}}]
  - [dynamodb, UpdateItem, {TableName: Items, Key: *key, AttributeUpdates: {n: {Action: ADD, Value: {N: "1"}}}, Expected: {id: {Exists: true, Value: {S: a}}, n: {ComparisonOperator: GT, AttributeValueList: [{N: "0"}]}}}]
  - [dynamodb, Query, {TableName: Items, IndexName: by-n, Limit: 2, KeyConditionExpression: "n = :n AND id BETWEEN :s AND :s", FilterExpression: "begins_with(x, :s) OR attribute_type(l, :t)", ProjectionExpression: "id, l[0].b", ExclusiveStartKey: {id: {S: a}, n: {N: "2"}}, ExpressionAttributeValues: {":n": {N: "2"}, ":s": {S: a}, ":t": {S: L}}}]
  - [dynamodb, Query, {TableName: Items, KeyConditions: {id: {ComparisonOperator: EQ, AttributeValueList: [{S: a}]}}, AttributesToGet: [n]}]
  - [dynamodb, Scan, {TableName: Items, Segment: 0, TotalSegments: 2, Select: COUNT, ReturnConsumedCapacity: INDEXES}]
  - [dynamodb, BatchWriteItem, {RequestItems: {Items: [{PutRequest: {Item: {id: {S: b}}}}, {DeleteRequest: {Key: *key}}]}}]
  - [dynamodb, BatchGetItem, {RequestItems: {Items: {Keys: [*key], ConsistentRead: true}}}]
  - [dynamodb, TransactWriteItems, {TransactItems: [{Put: {TableName: Items, Item: {id: {S: b}}}}, {ConditionCheck: {TableName: Items, Key: *key, ConditionExpression: attribute_exists(id)}}]}]
  - [dynamodb, TransactGetItems, {TransactItems: [{Get: {TableName: Items, Key: *key}}]}]
  - [sns, Publish, {TopicArn: &topic "arn:aws:sns:us-east-1:123456789012:News", Subject: a, MessageStructure: json, Message: '{"default": "a"}', MessageAttributes.entry.1.Name: n, MessageAttributes.entry.1.Value.DataType: String.Array, MessageAttributes.entry.1.Value.StringValue: "[1]"}]
  - [sns, PublishBatch, {TopicArn: *topic, PublishBatchRequestEntries.member.1.Id: a, PublishBatchRequestEntries.member.1.Message: a}]
  - [sns, ListSubscriptionsByTopic, {TopicArn: *topic}]
  - [lambda, POST, {path: "/2015-03-31/functions/Worker/invocations?Qualifier=$LATEST", headers: {x-amz-invocation-type: Event}, body: {a: 1}}]
  - [lambda, POST, {path: /2015-03-31/functions/Worker/invocations, headers: {x-amz-client-context: e30=, x-amz-log-type: Tail}, body: {a: 1}}]
  - [lambda, GET, {path: "/2015-03-31/functions?MaxItems=1&Marker=0"}]
  - [scheduler, POST, {path: /schedules/a, body: {ScheduleExpression: "cron(0/5 1-2 ? * MON#1 *)", ScheduleExpressionTimezone: Europe/Paris, StartDate: 1798761600, EndDate: 1798771600, FlexibleTimeWindow: {Mode: FLEXIBLE, MaximumWindowInMinutes: 1}, Target: {Arn: *topic, RoleArn: a, Input: a, RetryPolicy: {MaximumRetryAttempts: 1}}}}]
  - [scheduler, POST, {path: /schedules/b, body: {ScheduleExpression: "at(2027-01-01T00:00:01)", ActionAfterCompletion: DELETE, FlexibleTimeWindow: {Mode: "OFF"}, Target: {Arn: *topic, RoleArn: a}}}]
  - [firehose, PutRecordBatch, {DeliveryStreamName: a, Records: [{Data: YQ==}]}]
  - [stepfunctions, StartExecution, {stateMachineArn: "arn:aws:states:us-east-1:123456789012:stateMachine:a", name: a, input: "{}"}]
  - [ssm, GetParameters, {Names: [/a], WithDecryption: true}]
  - [secretsmanager, GetSecretValue, {SecretId: a}]
  - [s3, POST, {path: "/files?delete", headers: {content-encoding: aws-chunked}, body: "<Delete><Object><Key>a</Key></Object></Delete>"}]
  - [s3, PUT, {path: /files/a, headers: {x-amz-copy-source: files/b}, body: a}]
  - [sesv2, POST, {path: /v2/email/outbound-emails, body: {FromEmailAddress: a@example.com, Destination: {ToAddresses: [b@example.com]}, Content: {Simple: {Subject: {Data: a}, Body: {Text: {Data: a}}}}}}]
  - [ses, SendRawEmail, {Source: a@example.com, RawMessage.Data: VG86IGEKCmE=}]
