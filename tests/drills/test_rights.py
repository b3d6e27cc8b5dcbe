import pytest

from tests.support import function, run, sam

CODE = """
import boto3, os
def handler(event, context):
    boto3.client("sns").publish(TopicArn=os.environ["TOPIC"], Message="flat")
    boto3.client("s3").put_object(Bucket="notes", Key="in/a", Body=b"")
"""
PUT = {"Effect": "Allow", "Action": "s3:Put*", "Resource": "arn:aws:s3:::notes/in/*"}


def allow(action, resource):
    return {"Statement": [PUT, {"Effect": "Allow", "Action": action, "Resource": resource}]}


@pytest.mark.parametrize(
    ("policy", "is_refused"),
    [
        (allow("sns:Publish", {"Ref": "Ops"}), False),
        (allow("SNS:*", "*"), False),
        (allow("sns:Publish", {"Fn::Sub": "arn:aws:sns:*:*:${AWS::StackName}-*"}), False),
        (allow("sns:Publish", "arn:aws:sns:eu-west-1:111122223333:Ops"), False),
        ("arn:aws:iam::111122223333:policy/defined-elsewhere", False),
        (allow("sns:Publish", {"Ref": "News"}), True),
        (allow("sns:Subscribe", {"Ref": "Ops"}), True),
    ],
)
def test_a_call_that_the_role_does_not_allow_is_named(tmp_path, policy, is_refused):
    variables = {"Variables": {"TOPIC": {"Ref": "Ops"}}}
    template = sam(
        Worker=function(InlineCode=CODE, Environment=variables, Policies=[policy]),
        Ops={"Type": "AWS::SNS::Topic"},
        News={"Type": "AWS::SNS::Topic"},
        Notes={"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "notes"}},
    )
    ran = run(tmp_path, template, {"load": {"to": "Worker"}})
    said = [note.text for note in ran.result.notes if note.kind == "not-allowed"]
    assert ran.fates == {"done": 1}
    assert said == is_refused * [
        "Worker's role does not allow sns:Publish on Ops. Squall let the call through."
    ]


ROLE = {"AWS": {"Fn::GetAtt": ["WorkerRole", "Arn"]}}
PUBLISH = "boto3.client('sns').publish(TopicArn=os.environ['TOPIC'], Message='flat')"
ASSUME = "boto3.client('sts').assume_role(RoleArn='arn:aws:iam::1:role/ops', RoleSessionName='ops')"


@pytest.mark.parametrize(
    ("first", "admitted", "is_refused"),
    [
        ("", ROLE, False),
        ("", {"Service": "events.amazonaws.com"}, True),
        (ASSUME, {"Service": "events.amazonaws.com"}, False),
    ],
)
def test_a_right_may_come_from_the_target_or_another_role(tmp_path, first, admitted, is_refused):
    code = f"import boto3, os\n{first}\ndef handler(event, context): {PUBLISH}"
    statement = {"Effect": "Allow", "Action": "SNS:Publish", "Resource": "*", "Principal": admitted}
    policy = {"Topics": [{"Ref": "Ops"}], "PolicyDocument": {"Statement": [statement]}}
    template = sam(
        Worker=function(InlineCode=code, Environment={"Variables": {"TOPIC": {"Ref": "Ops"}}}),
        Ops={"Type": "AWS::SNS::Topic"},
        OpsPolicy={"Type": "AWS::SNS::TopicPolicy", "Properties": policy},
    )
    ran = run(tmp_path, template, {"load": {"to": "Worker"}})
    assert ran.fates == {"done": 1}
    assert any(note.kind == "not-allowed" for note in ran.result.notes) == is_refused
