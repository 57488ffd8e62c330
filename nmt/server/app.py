"""The routes of the server. Their fields, errors and status codes are those of LibreTranslate."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from nmt.documents.formats import FORMATS, LINES
from nmt.errors import UserError
from nmt.server import fields
from nmt.server.access import Access
from nmt.server.answers import error_response, json_response
from nmt.server.bodies import FORM, JSON, MULTIPART, BodyReader
from nmt.server.downloads import Download, Downloads
from nmt.server.engine import Job
from nmt.server.languages import english_name
from nmt.server.service import Service
from nmt.server.settings import MB, Settings

ERRORS = {400: "Invalid request", 403: "Not allowed", 413: "Too large", 500: "Translation error", 503: "Busy"}
FILE_FORMATS = {".txt": LINES} | {suffix: name for name, each in FORMATS.items() for suffix in each.extensions}
KEPT_FILES = 10  # of the largest size, that may wait to be downloaded


def _with_direct_posts(app: FastAPI) -> ASGIApp:
    """Hand each POST straight to its function, which reads the request itself. FastAPI's own steps would add time."""
    posts = {each.path: each.endpoint for each in app.routes if isinstance(each, APIRoute) and each.methods == {"POST"}}

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope["method"] == "POST" and (function := posts.get(scope["path"]))):
            return await app(scope, receive, send)
        request = Request({**scope, "app": app}, receive)
        try:
            response = await function(request)
        except Exception as error:
            response = await error_response(request, error)
        return await response(scope, receive, send)

    return answer


def _described(request: type[fields.Keyed], answer: Any, *media: str) -> dict[str, Any]:
    """Describe a route for OpenAPI. FastAPI cannot do that itself for a body that may be JSON or a form."""
    content = {kind: {"schema": request.model_json_schema()} for kind in media}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "response_model": answer,
        "responses": {status: {"model": fields.Error, "description": text} for status, text in ERRORS.items()},
    }


def _page() -> Response:
    """Load the page for trying the model. Its policy lets the browser run the page's own script and style alone."""
    page = (files(__package__) / "page.html").read_text("utf-8")
    own = [
        f"{tag}-src 'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"
        for tag, code in re.findall(r"(?s)<(script|style)>(.*?)</\1>", page)
    ]
    policy = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'", *own]
    return Response(page, media_type="text/html", headers={"content-security-policy": "; ".join(policy)})


def make_app(service: Service, settings: Settings, access: Access) -> ASGIApp:
    """Build the application. Every route is `async`, because FastAPI would run any other on a thread."""
    app = FastAPI(
        title="nmt",
        version=version("nmt"),
        docs_url=None,  # these two pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # they would record URLs and error messages
        exception_handlers=dict.fromkeys([HTTPException, Exception], error_response),
    )
    catalogue, page = service.engine.catalogue, _page()
    text_limit, file_limit = int(settings.max_text_mb * MB), int(settings.max_file_mb * MB)
    read_text, read_file = BodyReader(text_limit, text_limit), BodyReader(file_limit, text_limit)
    downloads, language_list = Downloads(KEPT_FILES * file_limit), json_response(catalogue.describe())

    async def receive(request: Request, read: BodyReader, kind: type[fields.Fields]) -> fields.Fields:
        given = await read(request)
        access.check_key(given.get("api_key"), request.headers.get("authorization", ""))
        return fields.check(kind, given)

    @app.post("/translate", **_described(fields.TranslateRequest, fields.Translated, JSON, FORM, MULTIPART))
    async def translate(request: Request) -> Response:
        """Translate a text, or a list of texts."""
        asked = await receive(request, read_text, fields.TranslateRequest)
        texts, is_html = [asked.q] if isinstance(asked.q, str) else asked.q, asked.format == "html"
        source, target = catalogue.resolve(asked.source, asked.target)
        others = 0 if is_html else max(asked.alternatives, 0)
        job = Job(texts, "html" if is_html else LINES, source, target, others, tuple(asked.glossary.items()))
        versions, detected = await service.run(job, request.receive)
        answer: dict[str, Any] = {"translatedText": [each[0] for each in versions]}
        if detected:
            answer["detectedLanguage"] = [detected] * len(texts)
        if asked.alternatives > 0:
            answer["alternatives"] = [each[1:] for each in versions]
        return json_response({name: each[0] for name, each in answer.items()} if isinstance(asked.q, str) else answer)

    @app.post("/translate_file", **_described(fields.FileRequest, fields.TranslatedFile, MULTIPART))
    async def translate_file(request: Request) -> Response:
        """Translate a document. The answer holds the address from which to download its translation."""
        downloads.check_room()
        asked = await receive(request, read_file, fields.FileRequest)
        path = PureWindowsPath((asked.file.filename or "")[-200:])  # it knows both kinds of slash
        if not path.name:
            raise UserError("Invalid request: empty file")
        if not (format := FILE_FORMATS.get(path.suffix.lower())):
            raise UserError("Invalid request: file format not supported")
        source, target = catalogue.resolve(asked.source, asked.target)
        job = Job([await asked.file.read()], format, source, target, 0, tuple(asked.glossary.items()), path.name)
        await asked.file.close()
        [[content]], _ = await service.run(job, request.receive)
        suffix = ".po" if path.suffix.lower() == ".pot" else path.suffix  # a filled template is a PO file
        token = downloads.add(Download(f"{path.stem}.{target}{suffix}", content))
        return json_response({"translatedFileUrl": str(request.url_for("download_file", token=token))})

    @app.get("/download_file/{token}", response_class=Response)
    async def download_file(token: str) -> Response:
        """Download a translated file. It is never shown as a page, where its scripts would run."""
        if not (file := downloads.fetch(token)):
            raise HTTPException(404, "There is no such file, or it has expired")
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        return Response(file.content, 200, {"content-disposition": disposition}, "application/octet-stream")

    @app.post("/detect", **_described(fields.DetectRequest, list[fields.Detected], JSON, FORM, MULTIPART))
    async def detect(request: Request) -> Response:
        """Rank the served languages for a text, the likeliest first."""
        asked = await receive(request, read_text, fields.DetectRequest)
        ranked = service.engine.detect([asked.q] if isinstance(asked.q, str) else asked.q, catalogue.codes)
        return json_response([each for each in ranked if each["confidence"] >= 1] or ranked[:1])

    @app.get("/languages", response_model=list[fields.Language])
    async def languages() -> Response:
        """List the languages, each with those that it can be translated into."""
        return language_list

    @app.get("/frontend/settings")
    async def frontend_settings() -> dict[str, Any]:
        """Tell a client what this server offers."""
        first = next(iter(catalogue.offers))._asdict()
        return {
            "charLimit": -1,
            "frontendTimeout": 500,
            "apiKeys": bool(settings.keys),
            "keyRequired": bool(settings.keys),
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": list(FILE_FORMATS),
            "language": {side: {"code": code, "name": english_name(code)} for side, code in first.items()},
        }

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Tell that the server is up."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def index() -> Response:
        return page

    return access.guard(_with_direct_posts(app))
