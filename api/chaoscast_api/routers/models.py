"""Models, their versions and their aliases."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Path, Request, Response

from chaoscast_api import encoding, openapi
from chaoscast_api.auth import owner_of
from chaoscast_api.decoding import json_body
from chaoscast_api.previews import beginning
from chaoscast_api.service import Service, Serving
from chaoscast_api.shapes.common import FigureQuery, IdempotencyKey, Listing, Name, PagingQuery, Ref
from chaoscast_api.shapes.models import Aliases, AliasTarget, ModelBrief, ModelFile, VersionBrief, VersionView
from chaoscast_api.unknown_parameters import repeated_fields
from chaoscast_emulators.base import InputError
from chaoscast_emulators.reports import figures
from chaoscast_registry import exchange
from chaoscast_registry.aliases import AliasMove
from chaoscast_registry.names import check_name, version_number

router = APIRouter(prefix="/v1/models", tags=["models"])

Alias = Annotated[str, Path(examples=["champion"])]


def _describe(service: Service, ref: str) -> VersionView:
    resolved, emulator = service.models.get(ref)
    aliases = service.registry.aliases.of([resolved.model])[resolved.model]
    return VersionView.describing(service.registry.models.get(resolved), aliases, emulator)


@router.get("")
def list_models(paging: PagingQuery, service: Serving) -> Listing[ModelBrief]:
    page = service.registry.models.list(paging.limit, paging.cursor)
    aliases = service.registry.aliases.of(newest.model for newest in page.items)
    return Listing(items=[ModelBrief.of(newest, aliases[newest.model]) for newest in page.items], next=page.next)


@router.get("/{ref}")
def get_model(ref: Ref, service: Serving) -> VersionView:
    return _describe(service, ref)


@router.delete("/{ref}", status_code=204)
def delete_model(ref: Ref, service: Serving) -> None:
    """`name` deletes every version, and `name@3` one. Refused while an alias points to one, or a job needs it."""
    name, at, chosen = ref.partition("@")
    number = version_number(chosen)
    if at and number is None:
        raise InputError("ref: a version is deleted by its number, because an alias or `latest` may have moved.")
    service.models.delete(name, number)


@router.get("/{ref}/figure", response_class=Response, responses=openapi.files(*figures.FORMATS.values()))
async def draw_model(ref: Ref, picture: FigureQuery, service: Serving) -> Response:
    """A free run of the model, beside its training data."""

    def draw() -> bytes:
        resolved, emulator = service.models.get(ref)
        datasets, trained_on = service.registry.datasets, service.registry.models.get(resolved).dataset_id
        data = None if trained_on is None else beginning(datasets.open(datasets.get(trained_on)))
        return figures.draw_model(emulator, data, picture.format)

    return Response(await service.pools.figures.run(draw), media_type=figures.FORMATS[picture.format])


@router.get("/{ref}/export", response_class=Response, responses=openapi.files(encoding.BINARY))
async def export_model(ref: Ref, service: Serving) -> Response:
    """The version and its scorecards as one safetensors file, for another service or for the library."""

    def export() -> Response:
        resolved = service.registry.models.resolve(ref)
        headers = encoding.attachment(f"{resolved.model}-{resolved.version}.safetensors")
        return Response(exchange.export_model(service.registry, resolved), headers=headers, media_type=encoding.BINARY)

    return await service.pools.slowly(export)


@router.post("/{name}/versions", status_code=201)
def import_model(
    name: Name,
    form: Annotated[ModelFile, File()],
    repeated: Annotated[list[str], Depends(repeated_fields)],
    service: Serving,
    request: Request,
    response: Response,
    key: IdempotencyKey = None,
) -> VersionView:
    """Register an exported file as the model's next version. Its arrays are checked before any is used."""
    check_name(name)
    if repeated:
        raise InputError("file: give only one.")
    resolved = exchange.import_model(service.registry, name, form.file.file.read(), key, owner_of(request.scope))
    response.headers["Location"] = f"/v1/models/{resolved}"
    return _describe(service, str(resolved))


@router.get("/{name}/versions")
def list_versions(name: Name, paging: PagingQuery, service: Serving) -> Listing[VersionBrief]:
    page = service.registry.models.versions(name, paging.limit, paging.cursor)
    aliases = service.registry.aliases.of([name])[name]
    return Listing(items=[VersionBrief.of(version, aliases) for version in page.items], next=page.next)


@router.get("/{name}/aliases")
def list_aliases(name: Name, paging: PagingQuery, service: Serving) -> Aliases:
    moves = service.registry.aliases.history(name, paging.limit, paging.cursor)
    return Aliases(aliases=service.registry.aliases.of([name])[name], moves=moves.items, next=moves.next)


@router.put("/{name}/aliases/{alias}", openapi_extra=openapi.own_body(AliasTarget, first={"version": 1}))
def set_alias(
    name: Name, alias: Alias, target: Annotated[AliasTarget, json_body(AliasTarget)], service: Serving
) -> AliasMove:
    """The next request to any replica sees it."""
    return service.registry.aliases.set(name, alias, target.version)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def delete_alias(name: Name, alias: Alias, service: Serving) -> None:
    service.registry.aliases.delete(name, alias)
