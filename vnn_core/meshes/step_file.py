"""One STEP file as Open CASCADE reads it: its shapes, its products and the files that they cite.

This is the library's plain reader. Its reader of whole documents opens any path that a file names.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from OCP.IFSelect import IFSelect_RetDone
from OCP.StepAP214 import StepAP214_AppliedExternalIdentificationAssignment
from OCP.StepBasic import (
    StepBasic_ProductDefinition,
    StepBasic_ProductDefinitionWithAssociatedDocuments,
)
from OCP.STEPConstruct import STEPConstruct, STEPConstruct_ExternRefs, STEPConstruct_ValidationProps
from OCP.STEPControl import STEPControl_Reader
from OCP.StepRepr import StepRepr_NextAssemblyUsageOccurrence
from OCP.StepShape import (
    StepShape_ClosedShell,
    StepShape_ConnectedFaceSet,
    StepShape_ContextDependentShapeRepresentation,
    StepShape_OpenShell,
    StepShape_ShapeDefinitionRepresentation,
)
from OCP.TopoDS import TopoDS_Shape

from vnn_core.errors import Refused
from vnn_core.meshes.cad import Entity, entities, text
from vnn_core.meshes.names import decoded
from vnn_core.meshes.packages import ZIP, Package
from vnn_core.meshes.scenes import IDENTITY, placements
from vnn_core.meshes.text import utf8

_LABEL = re.compile(rb"(?s)'[^']*+'|/\*.*?\*/|#(\d+)\s*=")  # steps over strings and comments
_STEP_NAME = re.compile(r"(?i)(?:^|/)[^./][^/]*\.(?:step|stp|p21)$")


class StepFile:
    def __init__(self, data: bytes) -> None:
        self.text = _checked_text(_unzipped(data) if data.startswith(ZIP) else data)
        self._reader = STEPControl_Reader()
        if self._reader.ReadStream("", io.BytesIO(self.text)) != IFSelect_RetDone:
            raise Refused("malformed STEP: its records cannot be parsed")
        self.model = self._reader.StepModel()
        check = self.model.GlobalCheck()
        if any("Unresolved" in text(check.Fail(i + 1)) for i in range(check.NbFails())):
            raise Refused("broken reference: an entity is missing or malformed")
        self.usages = self.all(StepRepr_NextAssemblyUsageOccurrence)
        _check_nesting(self.usages)

        self._reader.TransferRoots()
        self.root = self._reader.OneShape()
        self._session = self._reader.WS()
        self._transfers = self._session.TransferReader().TransientProcess()
        finder = STEPConstruct_ValidationProps(self._session)
        # The shape of each product: null if it has none, and empty if it is in another file.
        self.products: dict[Entity, TopoDS_Shape] = {
            product: finder.GetPropShape(product)
            for product in self.all(StepBasic_ProductDefinition)
        }
        # The product or the usage that each representation, or each placing of one, belongs to.
        self.owners = dict(self._owners())

    def all(self, kind: Any) -> list[Entity]:
        return entities(self.model, kind)

    def shape(self, item: Entity) -> TopoDS_Shape:
        """What became of a solid, a shell, a face or a mapped item. Null if nothing did."""
        return STEPConstruct.FindShape_s(self._transfers, item)

    def bodies(self, representation: Entity) -> list[TopoDS_Shape]:
        shapes = map(self.shape, each(representation.Items()))
        return [shape for shape in shapes if not shape.IsNull()]

    def labels(self) -> list[bytes]:
        """The number that the text gives each record, in the model's order."""
        return list(filter(None, _LABEL.findall(self.text)))

    def declared_faces(self) -> int:
        shells = self.all(StepShape_ConnectedFaceSet)
        plain = (StepShape_ClosedShell, StepShape_OpenShell)  # an oriented one repeats another
        return sum(shell.NbCfsFaces() for shell in shells if type(shell) in plain)

    def citations(self) -> Iterator[tuple[Entity, list[str]]]:
        """Each product that cites a file, with all the names that the file goes by."""
        references = STEPConstruct_ExternRefs(self._session)
        references.LoadExternRefs()  # never ask it for a `FileName`: it looks on the disk
        locations = defaultdict(list)
        for assignment in self.all(StepAP214_AppliedExternalIdentificationAssignment):
            for item in each(assignment.Items()):
                locations[item.Value()].append(assignment.AssignedId())
        for number in range(1, references.NbExternRefs() + 1):
            product, documents = references.ProdDef(number), [references.DocFile(number)]
            if isinstance(product, StepBasic_ProductDefinitionWithAssociatedDocuments):
                documents += each(product.DocIds())
            names = [
                text(name)
                for document in filter(None, documents)
                for name in (*locations[document], document.Id(), document.Name())
            ]
            if product is not None:
                yield product, names

    def _owners(self) -> Iterator[tuple[Entity, Entity]]:
        for link in self.all(StepShape_ShapeDefinitionRepresentation):
            if (shape := link.Definition().PropertyDefinition()) and link.UsedRepresentation():
                yield link.UsedRepresentation(), shape.Definition().Value()
        for link in self.all(StepShape_ContextDependentShapeRepresentation):
            if (shape := link.RepresentedProductRelation()) and link.RepresentationRelation():
                yield link.RepresentationRelation(), shape.Definition().Value()


def each(array: Any) -> list[Entity]:
    """The members of a record's list, which a malformed record lacks."""
    numbers = () if array is None else range(array.Lower(), array.Upper() + 1)
    return [member for number in numbers if (member := array.Value(number)) is not None]


def product_name(definition: Entity) -> str:
    product = definition.Formation() and definition.Formation().OfProduct()
    return text(product.Name()) or text(product.Id()) if product else ""


def _checked_text(data: bytes) -> bytes:
    content = utf8(data)
    if b"ISO-10303-21" not in content[:4096]:
        raise Refused("not a model: no STEP header")
    if b"END-ISO-10303-21" not in content:
        raise Refused("truncated: the closing 'END-ISO-10303-21' is missing")
    return decoded(content).encode()  # Open CASCADE would drop what is not UTF-8 from names


def _unzipped(data: bytes) -> bytes:
    package = Package(data)
    members = [one for one in package.members if _STEP_NAME.search(one.filename)]
    if len(members) != 1:
        raise Refused(f"not a model: a zip archive of {len(members)} STEP files, not one")
    return package.read(members[0])


def _check_nesting(usages: list[Entity]) -> None:
    """Refuses cycles and billions of instances, which Open CASCADE would follow to the end."""
    components = defaultdict(list)
    for usage in usages:
        link = usage.RelatedProductDefinition(), IDENTITY
        components[usage.RelatingProductDefinition()].append(link)
    used = {usage.RelatedProductDefinition() for usage in usages}
    components["file"] = [(product, IDENTITY) for product in components if product not in used]
    if not used <= placements("file", components.__getitem__).keys():
        raise Refused("malformed: an assembly contains itself")
