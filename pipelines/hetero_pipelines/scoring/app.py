"""The scoring service's routes, as a FastAPI app for one version of a model.

This runs at the guest. A request stays with the app that took it, so a promotion drops none.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hetero_boost.data.ids import encode_part
from hetero_boost.data.people import match_parts
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.online import Cell, JsonRow, OnlineScorer
from hetero_boost.model import Model
from hetero_boost.model.reasons import Explaining, explaining_for
from hetero_boost.params import ReasonSettings
from hetero_boost.share import Column
from hetero_pipelines.scoring.batching import RequestBatcher
from hetero_pipelines.scoring.long_numbers import LongNumberRoute
from hetero_pipelines.scoring.schema import Problem, id_names, reply_type, request_type
from hetero_pipelines.tables.id_spelling import normalise
from hetero_transfer.errors import PeerFailure, PeerUnavailable

_PROBLEMS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    413: "The body is too large.",
    422: "A field is missing or wrong.",
    502: "A host refused the look-up.",
    503: "A host is down, or over its rate.",
}


def json_reply(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an HTTP response that holds `content`, without FastAPI's slower check and encoder."""
    return Response(json.dumps(content), status, headers, "application/json")


def make_app(
    scorer: OnlineScorer,
    reasons: ReasonSettings | None = None,
    *,
    has_token: bool,
    count_rows: Callable[[list[JsonRow]], None] = lambda rows: None,
) -> FastAPI:
    """Return the app that serves `/v1/score`, `/health` and the OpenAPI document for a version.

    `reasons` apply to a request that asks for an explanation, unless it gives its own.
    `count_rows` is shown the rows of each reply.
    `has_token` only puts the token in that document. `TokenAuth` checks it, in front of the app.
    """
    model = scorer.model
    app = FastAPI(title="hetero-boost scores", version=str(model.version), redoc_url=None)
    app.router.route_class = LongNumberRoute
    defaults = reasons or ReasonSettings()
    if defaults.model_fields_set and "explain" in scorer.refusals:
        raise InvalidArgument(scorer.refusals["explain"])
    explaining_for(model, defaults)  # refuses a label that this version lacks

    @cache
    def batcher_for(explaining: Explaining | None) -> RequestBatcher:
        return RequestBatcher(partial(_score_rows, scorer, explaining=explaining))

    # FastAPI would publish a route's docstring, so the two routes have a summary in its place.
    async def score(body: Any) -> Response:
        try:
            batcher = batcher_for(_explaining(model, defaults, body))
        except InvalidArgument as error:
            return json_reply({"message": str(error), "field": "reasons_towards"}, 422)
        rows = [list(vars(row).values()) for row in body.rows]
        try:
            scored = await batcher.submit(rows)
        except PeerFailure as failure:
            status = 503 if isinstance(failure, PeerUnavailable) else 502
            return json_reply({"message": str(failure)}, status, {"Retry-After": "1"})
        count_rows(scored)
        return json_reply({"version": model.version, "rows": scored})

    # FastAPI reads the body's type from the annotation, and that type depends on the model.
    can_explain = "explain" not in scorer.refusals
    score.__annotations__["body"] = request_type(model, can_explain=can_explain)
    app.add_api_route(
        "/v1/score",
        score,
        methods=["POST"],
        summary="Score some rows",
        response_model=reply_type(model),
        responses={
            status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()
        },
        openapi_extra={"security": [{"token": []}]} if has_token else None,
    )

    @app.get("/health", summary="The version in service")
    async def health() -> dict[str, int]:
        return {"version": model.version}

    app.exception_handler(RequestValidationError)(partial(_reply_to_invalid_body, scorer.refusals))
    app.exception_handler(HTTPException)(_reply_to_http_error)
    if has_token:
        components = app.openapi()["components"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _explaining(model: Model, defaults: ReasonSettings, body: Any) -> Explaining | None:
    """Return how a request's scores are explained, if it asks for that in any way."""
    given = {name: getattr(body, name, None) for name in ReasonSettings.model_fields}
    given = {name: value for name, value in given.items() if value is not None}
    if not (body.explain or given.get("shap") or given.keys() - {"shap"}):
        return None
    return explaining_for(model, ReasonSettings(**defaults.model_dump() | given))


def _score_rows(
    scorer: OnlineScorer, rows: list[list[Any]], explaining: Explaining | None = None
) -> list[JsonRow]:
    """Score rows that each hold their id's parts, cells and any offset. Echo the ids as sent."""
    model = scorer.model
    names = id_names(model)
    ids = [row[: len(names)] for row in rows]
    cells = [_with_retired_columns(row[len(names) :], model.share.columns) for row in rows]
    matched_parts = match_parts(names, model.params.match_by) or range(len(names))
    people = [[parts[place] for place in matched_parts] for parts in ids]
    encoded_ids = _encode_ids(people, model.reading.get("normalise_ids", ()))
    offsets = None if model.params.offset is None else np.array([row[-1] for row in rows])
    scored = scorer.score(encoded_ids, cells, explaining=explaining, offsets=offsets)
    return [
        dict(zip(names, parts, strict=True)) | scores
        for parts, scores in zip(ids, scored, strict=True)
    ]


def _with_retired_columns(cells: list[Cell], columns: Sequence[Column]) -> list[Cell]:
    """Return a cell for every column of the share. A request has none for a retired one."""
    given = iter(cells)
    return [None if column.retired else next(given) for column in columns]


def _encode_ids(ids: list[list[Any]], normalisations: Sequence[str]) -> list[bytes]:
    """Return each id, given as its parts, in the bytes by which hosts know it."""
    if normalisations:
        texts = [tuple(map(_as_valid_text, parts)) for parts in ids]
        normalised = normalise(pd.MultiIndex.from_tuples(texts), normalisations)
        ids = normalised.to_frame().values.tolist()
    return [b"".join(map(encode_part, parts)) for parts in ids]


def _as_valid_text(part: object) -> str:
    """Return a part of an id as text, without the lone surrogates that JSON has and Arrow lacks."""
    return str(part).encode(errors="replace").decode()


async def _reply_to_invalid_body(
    refusals: Mapping[str, str], request: Request, error: RequestValidationError
) -> Response:
    """Answer 422 with the first problem, and name its field as in `rows[1].age`.

    `refusals` says why the model cannot give what some fields ask for.
    """
    problem = error.errors()[0]
    path_in_body = problem["loc"][1:]
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path_in_body]
    field = "".join(steps).removeprefix(".")
    text = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "json_invalid" or not field:
        field = "body"
        text = 'should be {"rows": [...]}, sent as application/json'
    refused = "explain" if field in ("reasons", "reasons_towards") else field
    message = refusals.get(refused, f"{field}: {text[0].lower()}{text[1:]}")
    return json_reply({"message": message, "field": field}, 422)


async def _reply_to_http_error(request: Request, error: HTTPException) -> Response:
    """Answer an error such as 404 or 413 in the form of the service's other problems."""
    message = error.detail
    if isinstance(error.__cause__, UnicodeDecodeError):
        message = "body: is not valid UTF-8; send the JSON in that encoding"
    elif isinstance(error.__cause__, RecursionError):
        message = 'body: is nested too deeply; it should be {"rows": [...]}, with flat rows'
    return json_reply({"message": message}, error.status_code, error.headers)
