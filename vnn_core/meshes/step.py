"""STEP: each product is tessellated once, and placed wherever the assembly uses it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from OCP.TopAbs import TopAbs_COMPOUND
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS_Shape

from vnn_core.errors import Refused
from vnn_core.meshes import cad
from vnn_core.meshes.cad import Entity, Style
from vnn_core.meshes.formats import (
    MESH_SUFFIXES,
    READER_OF_SUFFIX,
    UNSUPPORTED_SUFFIXES,
    format_suffix,
)
from vnn_core.meshes.materials import PLAIN, Material
from vnn_core.meshes.names import bare_name
from vnn_core.meshes.reading import unpacked
from vnn_core.meshes.scenes import INVISIBLE, Node, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.soup import placed
from vnn_core.meshes.step_file import StepFile, product_name
from vnn_core.meshes.step_styles import StepStyles

MAX_FILE_DEPTH = 32  # of assemblies whose parts are in other files


def read(data: bytes, side_files: SideFiles) -> Scene:
    with cad.open_cascade("STEP"):
        file = StepFile(data)
        root = _Assembly(file, partial(_PartFiles().node, side_files)).root()
    if not placed([root]):
        raise Refused("no faces: the file holds only curves, points or empty products")
    unit = cad.MILLIMETRES if b"LENGTH_UNIT" in file.text else None
    return Scene([root], unit, is_assembly=True)


class _PartFiles:
    """Reads each file that an assembly's parts are in, once."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._open: list[str] = []

    def node(self, side_files: SideFiles, names: list[str]) -> Node:
        name = next(filter(side_files.find, [*names, *map(bare_name, names)]), names[0])
        path = side_files.path(name)
        if path in self._open:
            raise Refused(f"malformed: the assembly {path!r} contains itself")
        if len(self._open) >= MAX_FILE_DEPTH:
            raise Refused(f"too large: over the limit of {MAX_FILE_DEPTH} files within files")
        if path not in self._nodes:
            data = side_files.read(name)
            self._open.append(path)
            try:
                file = StepFile(unpacked(data))
                assembly = _Assembly(file, partial(self.node, side_files.beside(name)))
                self._nodes[path] = assembly.root()
            except Refused as cause:
                raise cause.about(f"part file {name!r}") from None
            self._open.pop()
        return self._nodes[path]


class _Assembly:
    """Turns the nested shapes of one file into nodes. Shapes are known by their hashes."""

    def __init__(self, file: StepFile, part_file: Callable[[list[str]], Node]) -> None:
        self._file = file
        self._mesher = cad.Mesher()
        self._styles = StepStyles(file).of
        self._nodes: dict[tuple, Node] = {}
        keys = {
            product: hash(shape.Located(TopLoc_Location()))
            for product, shape in file.products.items()
            if not shape.IsNull()
        }
        self._names = {key: product_name(product) for product, key in reversed(keys.items())}
        # A product placed only by mapped items has no shape of its own. Its bodies name it.
        self._body_names = {
            hash(body): product_name(owner)
            for representation, owner in file.owners.items()
            if owner in file.products and owner not in keys
            for body in file.bodies(representation)
        }
        self._elsewhere = {key: part_file(names) for key, names in _part_files(file)}
        self._usages = defaultdict(list)
        for usage in file.usages:
            assembly, part = usage.RelatingProductDefinition(), usage.RelatedProductDefinition()
            self._usages[keys.get(assembly), keys.get(part)].append(usage)

    def root(self) -> Node:
        shapes = [] if self._file.root.IsNull() else [self._file.root]
        root = self._node(cad.compound(shapes), "", PLAIN, PLAIN)
        self._mesher.check_whole(self._file.declared_faces())
        return root

    def _node(self, shape: TopoDS_Shape, name: str, inherited: Material, forced: Material) -> Node:
        """A product. The colour of an instance is `forced` on it, and an assembly's `inherited`."""
        key = hash(shape)
        if key in self._elsewhere:
            return self._elsewhere[key]
        if (key, inherited, forced) not in self._nodes:
            first = next(cad.children(shape), shape)
            own_name = self._body_names.get(key) or self._body_names.get(hash(first))
            name = self._names.get(key) or own_name or name
            instances: list[tuple[TopoDS_Shape, Style]] = []
            faces = self._faces(shape, Style(inherited), instances)
            node = self._mesher.node(name, ((f, Style(forced).within(s)) for f, s in faces))
            usages: dict[int, Iterator[Entity]] = {}
            for instance, outer in instances:
                part = instance.Located(TopLoc_Location())
                # Open CASCADE places a product's instances in the order of their records.
                records = usages.setdefault(hash(part), iter(self._usages[key, hash(part)]))
                own = self._styles.get(next(records, None), Style())
                if hash(instance) != hash(part):  # a mapped item has a style of its own
                    own = own.within(self._styles.get(hash(instance), Style()))
                child = self._node(part, name, outer.material, own.within(Style(forced)).material)
                at = cad.matrix(instance.Location().Transformation())
                hidden = INVISIBLE if own.hidden or outer.hidden else None
                node.children.append(Node(children=[child], matrix=at, hidden=hidden))
            self._nodes[key, inherited, forced] = node
        return self._nodes[key, inherited, forced]

    def _faces(
        self, shape: TopoDS_Shape, outer: Style, instances: list[tuple[TopoDS_Shape, Style]]
    ) -> Iterator[cad.StyledFace]:
        """A product's own faces. What it merely places is added to `instances`."""
        if shape.ShapeType() != TopAbs_COMPOUND:
            yield from cad.styled_faces(shape, self._styles, outer)
            return
        style = self._styles.get(hash(shape), Style()).within(outer)
        for child in cad.children(shape):
            if hash(child) in self._names or not child.Location().IsIdentity():
                instances.append((child, style))
            else:
                yield from self._faces(child, style, instances)


def _part_files(file: StepFile) -> Iterator[tuple[int, list[str]]]:
    """The names of the file that each empty product is in. A drawing that it cites is no part."""
    for product, names in file.citations():
        shape = file.products[product]
        models = [n for n in names if format_suffix(n) in MESH_SUFFIXES | UNSUPPORTED_SUFFIXES]
        if not models or (not shape.IsNull() and shape.NbChildren()):
            continue
        steps = [name for name in models if READER_OF_SUFFIX.get(format_suffix(name)) == "step"]
        if not steps:
            raise Refused(f"unsupported feature: the part in {models[0]!r}, which is not STEP")
        if shape.IsNull():
            raise Refused(f"malformed: the part in {steps[0]!r} has no place in the assembly")
        yield hash(shape), steps
