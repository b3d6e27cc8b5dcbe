"""DynamoDB. A stream listens to `DynamoDb.tables[id].on_change`."""

from squall.services.dynamodb.service import DynamoDb
from squall.services.dynamodb.table import Change

__all__ = ["Change", "DynamoDb"]
