"""Starting state, secrets and samples: a set-up problem is never a loss."""

import json

import pytest

from squall.errors import SetupProblem
from tests.drills.apps import ECHO, SHOP, STORE, TABLE, arn, from_queue, queue, route, writer
from tests.support import function, run, run_file, sam, write

ONE_EVENT = {"load": {"to": "Worker"}}


def test_given_state_is_there_and_fires_no_trigger(tmp_path):
    stream = {"Stream": {"Fn::GetAtt": ["Table", "StreamArn"]}, "StartingPosition": "TRIM_HORIZON"}
    table = {
        "Type": "AWS::DynamoDB::Table",
        "Properties": {
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": {"StreamViewType": "NEW_IMAGE"},
        },
    }
    template = sam(
        Worker=writer(),
        Table=table,
        Listener=function(Events={"In": {"Type": "DynamoDB", "Properties": stream}}),
    )
    given = {
        "items": {"Table": [{"id": "a"}]},
        "objects": {"assets": {"logo.txt": {"file": "logo.txt"}}},
        "environment": {"Worker": {"MODE": "test"}},
        "setup": "seed.fill",
    }
    files = {
        "logo.txt": "LOGO",
        "seed.py": """
            import os, boto3
            def fill():
                boto3.resource("dynamodb").Table(os.environ["Table"]).put_item(Item={"id": "b"})
        """,
        "src/app.py": """
            import os, boto3
            def handler(event, context):
                items = boto3.resource("dynamodb").Table(os.environ["TABLE"]).scan()["Items"]
                logo = boto3.client("s3").get_object(Bucket="assets", Key="logo.txt")["Body"].read()
                print(sorted(item["id"] for item in items), logo, os.environ["MODE"])
        """,
    }
    ran = run(tmp_path, template, ONE_EVENT | {"given": given}, files)
    assert "['a', 'b'] b'LOGO' test" in ran.logs
    assert (ran.json["sent"], ran.invokes("Listener")) == (1, [])
    assert ran.json["tables"]["Table"]["consumed_write_units"] == 0


def test_secrets_are_masked_in_logs_errors_notes_and_the_trace(tmp_path):
    variables = {"KEY": "{{resolve:secretsmanager:db:SecretString:password}}"}
    code = """
        import json, os, urllib.parse, urllib.request
        def handler(event, context):
            key = os.environ["KEY"]
            print("key", key, json.dumps(key), urllib.parse.quote(key, safe=""))
            try:
                urllib.request.urlopen("https://pay.example.com/" + key[:7])
            finally:
                raise ValueError(key)
    """
    drill = ONE_EVENT | {
        "given": {"secrets": {"db": {"password": 'hunter2/"x"'}, "token": "hunter2"}},
        "http": {"url": "https://pay.example.com/other"},
    }
    template = sam(Worker=function(Environment={"Variables": variables}))
    ran = run(tmp_path, template, drill, {"src/app.py": code})
    assert 'key *** "***" ***' in ran.logs
    assert "hunter2" not in json.dumps([ran.json, ran.trace])


def test_neither_a_number_nor_the_start_of_a_secret_slips_past_the_mask(tmp_path):
    code = """
        def handler(event, context):
            raise ValueError("98127634 on 5432 " + "." * 175 + " hunter2hunter2")
    """
    drill = {
        "load": {"to": "Worker", "sample": True},
        "given": {"secrets": {"db": {"password": "hunter2hunter2", "pin": 98127634, "port": 5432}}},
    }
    with pytest.raises(SetupProblem) as problem:
        run(tmp_path, sam(Worker=function()), drill, {"src/app.py": code})
    assert "(ValueError: *** on 5432 ..." in problem.value.cause
    assert "hunter" not in problem.value.cause


def test_several_stacks_are_joined_and_share_the_account(tmp_path):
    shared = sam(Jobs=queue(), Other=function()) | {
        "Outputs": {"Jobs": {"Value": arn("Jobs"), "Export": {"Name": "jobs"}}}
    }
    source = {"Type": "SQS", "Properties": {"Queue": {"Fn::ImportValue": "jobs"}}}
    drill = {
        "template": ["template.yaml", "shared.yaml"],
        "account": {"concurrency": 5},
        "functions": {"Worker": {"stand_in": True}, "Other": {"stand_in": {"duration": "2s"}}},
        "load": [{"to": "Other", "count": 5}, {"to": "Jobs", "at": "1s"}],
    }
    ran = run(tmp_path, sam(Worker=function(Events={"In": source})), drill, {"shared.yaml": shared})
    assert ran.fates == {"done": 6}
    assert ran.json["functions"]["Worker"]["throttles"] > 0


def test_an_unknown_variable_is_a_set_up_problem(tmp_path):
    template = sam(Worker=function(Environment={"Variables": {"TOKEN": {"Fn::ImportValue": "t"}}}))
    with pytest.raises(SetupProblem, match=r"needs the variable TOKEN.*the export t") as raised:
        run(tmp_path, template, ONE_EVENT, {"src/app.py": STORE.replace("TABLE", "TOKEN")})
    assert "Worker: {TOKEN: value}" in raised.value.remedy


def test_a_missing_code_folder_is_a_set_up_problem(tmp_path):
    with pytest.raises(SetupProblem, match="Worker has no code"):
        run(tmp_path, SHOP, ONE_EVENT)


def test_a_failure_while_placeholders_remain_is_a_set_up_problem(tmp_path):
    drill = ONE_EVENT | {"given": {"environment": {"Worker": {"SIZE": "fill-me-in"}}}}
    code = "import os\ndef handler(event, context):\n    int(os.environ['SIZE'])"
    with pytest.raises(SetupProblem, match="still has placeholders") as raised:
        run(tmp_path, SHOP, drill, {"src/app.py": code})
    assert "SIZE" in raised.value.remedy


def test_a_bare_template_gets_a_sample_at_each_entry_point(tmp_path):
    pattern = {"source": [{"prefix": "shop."}], "detail": {"cents": [{"numeric": [">", 100]}]}}
    topic = {"Topic": {"Ref": "News"}, "FilterPolicy": {"kind": ["alert"]}}
    upload = {"Bucket": {"Ref": "Files"}, "Events": "s3:ObjectCreated:*"}
    upload["Filter"] = {"S3Key": {"Rules": [{"Name": "suffix", "Value": ".csv"}]}}
    uploads = {"Pattern": {"source": ["aws.s3"]}}
    to_bus = {"EventBridgeConfiguration": {"EventBridgeEnabled": True}}
    events = {
        "Rule": {"Type": "EventBridgeRule", "Properties": {"Pattern": pattern}},
        "Topic": {"Type": "SNS", "Properties": topic},
        "Upload": {"Type": "S3", "Properties": upload},
        "Get": route("GET", "/orders/{order}"),
        **from_queue("Jobs"),
    }
    template = sam(
        Worker=function(Events=events),
        Alone=function(),
        Indexer=function(Events={"In": {"Type": "EventBridgeRule", "Properties": uploads}}),
        Photos={"Type": "AWS::S3::Bucket", "Properties": {"NotificationConfiguration": to_bus}},
        Cleaner=function(Events=from_queue("Dead")),
        Jobs=queue(RedrivePolicy={"deadLetterTargetArn": arn("Dead"), "maxReceiveCount": 3}),
        Dead=queue(),
        News={"Type": "AWS::SNS::Topic"},
        Files={"Type": "AWS::S3::Bucket"},
    )
    write(tmp_path, {"template.yaml": template, "src/app.py": ECHO})
    ran = run_file(tmp_path, tmp_path)
    assert ran.fates == {"done": 7}
    assert [len(ran.invokes(name)) for name in ("Worker", "Indexer", "Cleaner")] == [5, 1, 0]


@pytest.mark.parametrize("events", [{}, from_queue("Jobs"), {"Post": route("POST", "/")}])
def test_a_sample_that_the_handler_rejects_is_a_set_up_problem(tmp_path, events):
    template = sam(Worker=function(Events=events), Jobs=queue(), Table=TABLE)
    code = "def handler(event, context):\n    event['customer']"
    write(tmp_path, {"template.yaml": template, "src/app.py": code})
    with pytest.raises(SetupProblem, match=r"rejects the sample.*KeyError") as raised:
        run_file(tmp_path / "template.yaml", tmp_path)
    assert raised.value.location.line == 2


def test_a_sample_that_is_answered_with_a_400_shows_the_answer(tmp_path):
    code = "def handler(event, context):\n    return {'statusCode': 400, 'body': 'Name a rider'}"
    template = sam(Worker=function(Events={"Post": route("POST", "/")}))
    write(tmp_path, {"template.yaml": template, "src/app.py": code})
    with pytest.raises(SetupProblem, match=r"rejects the sample.*400.*Name a rider"):
        run_file(tmp_path / "template.yaml", tmp_path)
