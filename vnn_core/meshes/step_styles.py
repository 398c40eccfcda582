"""The colours that a STEP file gives its shapes and their instances, and which it hides."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from OCP.Quantity import Quantity_Color
from OCP.STEPConstruct import STEPConstruct_Styles
from OCP.StepRepr import StepRepr_RepresentationItem
from OCP.StepShape import StepShape_ShapeRepresentation
from OCP.StepVisual import (
    StepVisual_ContextDependentOverRidingStyledItem,
    StepVisual_Invisibility,
    StepVisual_OverRidingStyledItem,
    StepVisual_PresentationLayerAssignment,
    StepVisual_PresentationStyleByContext,
    StepVisual_StyledItem,
)

from vnn_core.meshes.cad import Entity, Style, material, srgb
from vnn_core.meshes.materials import PLAIN, Material
from vnn_core.meshes.step_file import StepFile, each

_INVISIBILITY = re.compile(rb"=\s*INVISIBILITY\s*\(\s*\(([^)]*)\)")


class StepStyles:
    """`of` has the style of each shape, by its hash, and of each instance, by its usage record."""

    def __init__(self, file: StepFile) -> None:
        self._file = file
        self.of: dict[Hashable, Style] = {}
        styled = file.all(StepVisual_StyledItem)
        styled.sort(key=lambda item: isinstance(item, StepVisual_OverRidingStyledItem))
        for item in styled:
            if (paint := _surface_material(item)) is not PLAIN:
                self.of |= dict.fromkeys(self._targets(item), Style(paint))
        for target in self._hidden():
            self.of[target] = self.of.get(target, Style())._replace(hidden=True)

    def _hidden(self) -> Iterator[Hashable]:
        if not (invisible := set(_invisible(self._file))):
            return
        for entity in invisible:
            yield from self._targets(entity)
        layers = defaultdict(set)
        for layer in self._file.all(StepVisual_PresentationLayerAssignment):
            for item in each(layer.AssignedItems()):
                for target in self._targets(item.Value()):
                    layers[target].add(layer)
        yield from (target for target, its_layers in layers.items() if its_layers <= invisible)

    def _targets(self, entity: Entity) -> list[Hashable]:
        """The shapes or instances that a record stands for."""
        if isinstance(entity, StepVisual_StyledItem):
            if path := _context(entity):  # a longer one picks an instance within an instance
                owner = self._file.owners.get(path[0]) if len(path) == 1 else None
                if len(path) > 1 or (owner is not None and owner not in self._file.products):
                    return [owner] if owner else []
            item = entity.ItemAP242().Value()
            return [] if isinstance(item, StepVisual_StyledItem) else self._targets(item)
        if isinstance(entity, StepShape_ShapeRepresentation):
            product = self._file.products.get(self._file.owners.get(entity))
            shapes = self._file.bodies(entity) or ([] if product is None else [product])
        elif isinstance(entity, StepRepr_RepresentationItem):
            shapes = [self._file.shape(entity)]
        else:
            return []
        return [hash(shape) for shape in shapes if not shape.IsNull()]


def _context(item: Entity) -> list[Entity]:
    """Where a style holds, if it does not hold everywhere."""
    if isinstance(item, StepVisual_ContextDependentOverRidingStyledItem):
        return [context.Value() for context in each(item.StyleContext())]
    styles = each(item.Styles())
    by_context = [one for one in styles if isinstance(one, StepVisual_PresentationStyleByContext)]
    return [style.StyleContext().Value() for style in by_context[:1]]


def _invisible(file: StepFile) -> Iterator[Entity]:
    """What is hidden everywhere, and not only in one saved view."""
    records = [r for r in file.all(StepVisual_Invisibility) if type(r) is StepVisual_Invisibility]
    items = [item.Value() for record in records for item in each(record.InvisibleItems())]
    if None not in items:
        yield from items
        return
    # Open CASCADE keeps only the styles and layers of such a list, so shapes are found by number.
    numbers = {int(label): n for n, label in enumerate(file.labels(), 1)}
    for listed in _INVISIBILITY.findall(file.text):
        for label in re.findall(rb"#(\d+)", listed):
            yield file.model.Value(numbers[int(label)])


def _surface_material(item: Entity) -> Material:
    colour, opacity = None, 1.0
    for element in _surface_elements(item):
        if (fill := element.SurfaceStyleFillArea()) and fill.FillArea():
            for style in each(fill.FillArea().FillStyles()):
                if plain := style.FillAreaStyleColour():
                    colour = plain.FillColour()
        if rendering := element.SurfaceStyleRendering():
            colour = colour or rendering.SurfaceColour()
            for entry in each(rendering.Properties() if hasattr(rendering, "Properties") else None):
                if transparent := entry.SurfaceStyleTransparent():
                    opacity = 1 - transparent.Transparency()
    decoded = Quantity_Color()
    if colour is None or not STEPConstruct_Styles.DecodeColor_s(colour, decoded):
        return PLAIN
    return material(srgb(decoded), opacity)


def _surface_elements(item: Entity) -> Iterator[Entity]:
    for assignment in each(item.Styles()):
        for style in each(assignment.Styles()):
            if (usage := style.SurfaceStyleUsage()) and usage.Style():
                yield from each(usage.Style().Styles())
