"""Spares botocore from working out again what cannot have changed. No client is ever shared."""

import copy
import sys
import time
from collections.abc import Callable, Iterator, MutableMapping
from functools import cache, lru_cache
from typing import Any

from squall.runtimes.python.patching import adapts, around

_SIGNED = f"SignedHeaders=host;x-amz-date, Signature={'0' * 64}"


def _remember(owner: Any, name: str, key: Callable[..., object], copied: bool = False) -> None:
    """Cache a method by `key`, which gets the same arguments, if this botocore has the method."""
    if not hasattr(owner, name):
        return
    original, known = getattr(owner, name), dict[object, Any]()

    def remembered(*args: Any, **kwargs: Any) -> Any:
        identity = key(*args, **kwargs)
        if identity not in known:
            known[identity] = original(*args, **kwargs)
        return copy.copy(known[identity]) if copied else known[identity]

    setattr(owner, name, remembered)


class _Paths(list[str]):
    """Every boto3 session adds the same folder to the loader's."""

    def append(self, path: str) -> None:
        if path not in self:
            super().append(path)


@adapts("botocore.session")
def _share_between_sessions(session: Any) -> None:
    create_loader = session.create_loader

    @cache
    def shared_loader(search_path: str | None = None) -> Any:
        loader = create_loader(search_path)
        customers = loader.CUSTOMER_DATA_PATH  # in the user's ~/.aws
        loader._search_paths = _Paths(path for path in loader.search_paths if path != customers)
        return loader

    session.create_loader = shared_loader
    session.ClientExceptionsFactory = cache(session.ClientExceptionsFactory)
    built_in: list[Any] = []

    @around(session.Session, "_register_builtin_handlers")
    def register(original: Any, self: Any, events: Any) -> None:
        emitter = self._original_handler
        if type(emitter) is not session.HierarchicalEmitter or emitter._handlers._root["children"]:
            original(self, events)
        elif built_in:
            vars(emitter).update(vars(copy.copy(built_in[0])))
        else:
            original(self, events)
            built_in.append(copy.copy(emitter))


@adapts("botocore.hooks")
def _copy_handlers_on_write(hooks: Any) -> None:
    trie = hooks._PrefixTrie

    def share(self: Any) -> Any:
        twin = trie.__new__(trie)
        twin._root = self._root
        return twin

    def own(node: dict[str, Any]) -> dict[str, Any]:
        return {**node, "values": copy.copy(node["values"]), "children": dict(node["children"])}

    def own_path_first(original: Any, self: Any, key: str, *args: Any, **kwargs: Any) -> None:
        node = self._root = own(self._root)
        for part in key.split("."):
            children = node["children"]
            if part not in children:
                break
            node = children[part] = own(children[part])
        original(self, key, *args, **kwargs)

    trie.__copy__ = share
    around(trie, "append_item")(own_path_first)
    around(trie, "remove_item")(own_path_first)


@adapts("botocore.client")
def _share_models(client: Any) -> None:
    creator = client.ClientCreator
    _remember(
        creator,
        "_load_service_model",
        lambda self, name, api_version=None: (self._loader, name, api_version),
    )
    _remember(creator, "_create_methods", lambda self, model: model, copied=True)
    _remember(creator, "_create_name_mapping", lambda self, model: model, copied=True)
    _remember(
        sys.modules["botocore.regions"],
        "EndpointProvider",
        # The shared loader keeps these alive, so their ids are never used again.
        lambda ruleset_data, partition_data, **_: (id(ruleset_data), id(partition_data)),
    )


@adapts("botocore.hooks")
def _check_handlers_once(hooks: Any) -> None:
    _remember(hooks.EventAliaser, "_alias_event_name", lambda self, name: name)
    accepted: set[object] = set()

    @around(hooks.BaseEventHooks, "_verify_accept_kwargs")
    def verify(original: Any, self: Any, function: Any) -> None:
        code = getattr(function, "__code__", None)
        if code not in accepted:
            original(self, function)
            accepted.update([code] if code else [])


@adapts("botocore.hooks")
def _emit_directly(hooks: Any) -> None:
    """Most of the dozen events of a call have no handler, and reach that through four frames."""
    original = hooks.EventAliaser.emit

    def emit(self: Any, event_name: str, **kwargs: Any) -> Any:
        emitter = self._emitter
        handlers = emitter._lookup_cache.get(event_name) if type(emitter) is plain else None
        if handlers is None:  # for the first time, or known by another name
            return original(self, event_name, **kwargs)
        if not handlers:
            return []
        kwargs["event_name"] = event_name
        return [(handler, handler(**kwargs)) for handler in handlers]

    plain = hooks.HierarchicalEmitter
    hooks.EventAliaser.emit = emit


@adapts("botocore.retries.standard")
def _skip_checks_on_success(standard: Any) -> None:
    original = standard.StandardRetryConditions.is_retryable

    def is_retryable(self: Any, context: Any) -> Any:
        response = context.http_response
        succeeded = response is not None and response.status_code == 200
        return (not succeeded or "Error" in context.parsed_response) and original(self, context)

    standard.StandardRetryConditions.is_retryable = is_retryable


@adapts("botocore.parsers")
def _keep_parsers(parsers: Any) -> None:
    """They have no state, and each is a cycle for the collector."""
    factory = parsers.ResponseParserFactory
    original, plain = factory.create_parser, cache(factory().create_parser)
    factory.create_parser = lambda self, name: (
        original(self, name) if self._defaults else plain(name)
    )


@adapts("botocore.model")
def _hyphenize_once(model: Any) -> None:
    model.ServiceId.hyphenize = cache(model.ServiceId.hyphenize)


@adapts("botocore.regions")
def _resolve_endpoints_once(regions: Any) -> None:
    original = regions.EndpointRulesetResolver.construct_endpoint

    def construct_endpoint(
        self: Any, operation_model: Any, call_args: Any, request_context: Any
    ) -> Any:
        if (inputs := _endpoint_inputs(operation_model)) is None or not call_args:
            return original(self, operation_model, call_args, request_context)
        key = (operation_model, *[repr(call_args.get(name)) for name in inputs])
        known = self._instance_cache
        if key not in known:
            known[key] = original(self, operation_model, call_args, request_context)
        return known[key]

    regions.EndpointRulesetResolver.construct_endpoint = construct_endpoint


@cache
def _endpoint_inputs(operation: Any) -> tuple[str, ...] | None:
    """The parameters that choose an operation's endpoint, unless more than those has a say."""
    if operation.service_model.service_name.startswith("s3"):
        return None
    if getattr(operation, "operation_context_parameters", None):
        return None
    return tuple(parameter.member_name for parameter in operation.context_parameters)


@adapts("botocore.useragent")
def _word_the_user_agent_once(useragent: Any) -> None:
    @around(useragent.UserAgentString, "to_string")
    def to_string(original: Any, self: Any) -> Any:
        if getattr(self, "worded", (None,))[0] != id(self):  # a client's is a copy of another
            self.worded = (id(self), original(self))
        return self.worded[1]

    useragent.UserAgentString.rebuild_and_replace_user_agent_handler = lambda self, **_: None


@adapts("botocore.auth")
def _sign_without_hashing(auth: Any) -> None:
    """Nothing checks a signature that is made with dummy keys, but its scope names the service."""
    original = auth.SigV4Auth.add_auth

    def add_auth(self: Any, request: Any) -> None:
        credentials = self.credentials
        if credentials is None or type(self) is not auth.SigV4Auth:  # S3's, or for a URL
            original(self, request)
            return
        now = request.context["timestamp"] = _stamp(int(time.time()))
        scope = f"{credentials.access_key}/{now[:8]}/{self._region_name}/{self._service_name}"
        headers = request.headers
        if "Authorization" in headers:
            del headers["Authorization"], headers["X-Amz-Date"], headers["X-Amz-Security-Token"]
        headers["X-Amz-Date"] = now
        if credentials.token:
            headers["X-Amz-Security-Token"] = credentials.token
        headers["Authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}/aws4_request, {_SIGNED}"

    auth.SigV4Auth.add_auth = add_auth


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(second))


class _Headers(MutableMapping[str, Any]):
    """botocore's case-insensitive headers, without an object for each name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._pairs = {pair[0].lower(): pair for pair in dict(*args, **kwargs).items()}

    def __setitem__(self, name: str, value: Any) -> None:
        self._pairs[name.lower()] = (self._pairs.get(name.lower(), (name,))[0], value)

    def __getitem__(self, name: str) -> Any:
        return self._pairs[name.lower()][1]

    def __delitem__(self, name: str) -> None:
        del self._pairs[name.lower()]

    def __contains__(self, name: Any) -> bool:
        return name.lower() in self._pairs

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, _ in self._pairs.values()])

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        return repr(dict(self.items()))

    def get(self, name: str, default: Any = None) -> Any:
        return self._pairs.get(name.lower(), (name, default))[1]

    def items(self) -> Any:
        return self._pairs.values()

    def copy(self) -> "_Headers":
        return _Headers(self.items())


@adapts("botocore.awsrequest")
def _lighten_headers(awsrequest: Any) -> None:
    awsrequest.HeadersDict = _Headers
    # These come from the email package, which would ask a policy about every value.
    message = awsrequest.HTTPHeaders
    message.items = lambda self: self._headers.copy()
    message.__setitem__ = lambda self, name, value: self._headers.append((name, value))
