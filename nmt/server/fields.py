"""The fields of LibreTranslate's requests and answers. They check each request, and give the OpenAPI description."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError, WithJsonSchema
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from nmt.errors import UserError

MAX_ALTERNATIVES = 10
MAX_TERMS = MAX_TERM_LENGTH = 200


def _parsed(glossary: Any) -> Any:
    """Parse a form's glossary, which is JSON. Refuse a large one now, since checking each entry would take long."""
    terms = from_json(glossary) if isinstance(glossary, str) else glossary
    if isinstance(terms, dict) and len(terms) > MAX_TERMS:
        raise ValueError("too many terms")
    return terms


Term = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TERM_LENGTH)]
Terms = Annotated[dict[Term, Term], Field(max_length=MAX_TERMS), BeforeValidator(_parsed)]
Texts = Annotated[str | Annotated[list[str], Field(fail_fast=True)], Field(description="A text, or a list of texts")]


class Keyed(BaseModel, arbitrary_types_allowed=True):
    api_key: str | None = Field(None, description="If the server has keys. `Authorization: Bearer KEY` works too")


class DetectRequest(Keyed):
    q: Texts


class _Directed(Keyed):
    source: str = Field(description="A language code, or `auto`")
    target: str = Field(description="A language code")
    glossary: Terms = Field(default_factory=dict, description="Terms, and their required translations")


class TranslateRequest(_Directed, DetectRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, le=MAX_ALTERNATIVES, description="How many other translations to give, at most")


class FileRequest(_Directed):
    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


class Detected(BaseModel):
    confidence: float = Field(ge=0, le=100)
    language: str


class Translated(BaseModel):
    translatedText: str | list[str]
    detectedLanguage: Detected | list[Detected] | None = Field(None, description="With `source: auto`")
    alternatives: list[str] | list[list[str]] | None = Field(None, description="With `alternatives` above 0")


class TranslatedFile(BaseModel):
    translatedFileUrl: str


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


class Error(BaseModel):
    error: str


Fields = TypeVar("Fields", bound=Keyed)


def _complaint(problem: Any) -> str:
    """Describe one of pydantic's errors in LibreTranslate's words."""
    name = problem["loc"][0]
    if problem["type"] == "missing" or name == "file":
        return f"Invalid request: missing {name} parameter"
    if name == "format":
        return f"{problem['input']!s:.60} format is not supported"
    if name == "glossary":
        return (
            f"Invalid request: glossary must be an object with at most {MAX_TERMS} words "
            f"up to {MAX_TERM_LENGTH} characters each"
        )
    if name == "alternatives":
        fault = f"must be <= {MAX_ALTERNATIVES}" if problem["type"] == "less_than_equal" else "is not a number"
    else:
        fault = "must be a string or a list of strings" if name == "q" else "must be a string"
    return f"Invalid request: {name} parameter {fault}"


def check(kind: type[Fields], given: dict[str, Any]) -> Fields:
    """Check a request's fields. An empty one counts as missing, and an unknown one is ignored."""
    try:
        return kind.model_validate({name: value for name, value in given.items() if value not in (None, "", [])})
    except ValidationError as error:
        raise UserError(_complaint(error.errors()[0])) from None
