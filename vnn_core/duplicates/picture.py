"""Two parts side by side, with what each has that the other lacks in colour."""

from __future__ import annotations

import io
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vnn_core.duplicates.listing import shortened
from vnn_core.duplicates.sizes import length_text
from vnn_core.geometry.differences import Patches
from vnn_core.meshes.appearance import Appearance
from vnn_core.meshes.mesh import checked_surface
from vnn_core.rendering.cameras import camera_frames
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

if TYPE_CHECKING:
    from vnn_core.duplicates.comparison import Comparison

WIDTH, MARGIN, LINE = 1000, 24, 22
RECIPE = RenderRecipe(colour=True, size=WIDTH)
GREY = np.array([215, 218, 224])
TINTS = np.array([[225, 40, 30], [20, 100, 235]])  # of A and of B
FAINTEST = 0.4  # the tint of the least gap that counts
INK = "#1b2330"


def draw_views(pieces: tuple[Patches, Patches]) -> list[Image.Image]:
    """From the corner nearest to the largest difference, and from the opposite one."""
    worst = max(pieces, key=lambda piece: piece.gaps.max())
    place, most = worst.corners[worst.gaps.argmax()].mean(0), float(worst.gaps.max())
    # A flat part is seen mostly from above, and a long one from the side.
    corner = np.where(place < 0, -1, 1) / np.ptp(pieces[0].corners, axis=(0, 1)).clip(0.5) ** 0.5
    return [_view(pieces, most, side * corner) for side in (1, -1)]


def legend(pieces: tuple[Patches, Patches], radius_mm: float) -> str:
    if most := radius_mm * max(float(piece.gaps.max()) for piece in pieces):
        return f"Colour marks what the other lacks, strongest at {length_text(most, 2)} mm."
    return "Nothing differs by more than the tessellation."


def draw_comparison(result: Comparison, pieces: tuple[Patches, Patches], radius_mm: float) -> bytes:
    """A PNG of the views, below the verdict and the sizes."""
    views = draw_views(pieces)
    top = MARGIN + 6 * LINE
    sheet = Image.new("RGB", (WIDTH, top + sum(view.height + MARGIN for view in views)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    pen.text((MARGIN, MARGIN - 6), result.verdict, INK, ImageFont.load_default(19))
    largest = f"Largest deviation {length_text(result.deviation_mm, 3)} mm."
    pen.text((MARGIN, MARGIN + LINE), f"{largest} {legend(pieces, radius_mm)}", INK, font)
    for column, (letter, side) in enumerate((("A", result.a), ("B", result.b))):
        left, tint = MARGIN + column * WIDTH // 2, tuple(TINTS[column].tolist())
        pen.text((left, MARGIN + 3 * LINE), f"{letter}  {shortened(side.name, 52)}", tint, font)
        pen.text(
            (left, MARGIN + 4 * LINE), str(side).replace("³", "3"), INK, ImageFont.load_default(13)
        )
    for view in views:
        sheet.paste(view, (0, top))
        top += view.height + MARGIN
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return png.getvalue()


def _view(pieces: tuple[Patches, Patches], most: float, towards: np.ndarray) -> Image.Image:
    """Both as one mesh, so that they are drawn at one scale."""
    towards = towards / np.linalg.norm(towards)
    right = np.cross(np.eye(3)[np.abs(towards).argmax()], towards)
    right /= np.linalg.norm(right)
    seen = [
        piece.corners @ np.array([right, np.cross(towards, right), towards]).T for piece in pieces
    ]
    apart = 0.6 * max(np.ptp(np.concatenate(seen), axis=(0, 1))[:2])
    corners = np.concatenate([seen[0] - [apart, 0, 0], seen[1] + [apart, 0, 0]])
    shares = [np.interp(p.gaps, [0, most], [FAINTEST, 1]) * (p.gaps > 0) for p in pieces]
    colours = np.vstack(
        [GREY + s[:, None] * (tint - GREY) for s, tint in zip(shares, TINTS, strict=True)]
    )
    mesh, kept = checked_surface(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
    count = len(mesh.faces)
    appearance = Appearance(
        colours[kept, None].repeat(3, axis=1).astype(np.uint8),
        np.zeros((count, 3, 2), np.float32),
        np.full(count, -1, np.int32),
        (),
    )
    camera = camera_frames(RECIPE.rig)[0]
    [view] = render_views(replace(mesh, paint=lambda: appearance), RECIPE, camera.T, [0])
    rows = np.flatnonzero((view < 255).any((1, 2)))
    return Image.fromarray(view[rows[0] : rows[-1] + 1] if len(rows) else view[:1])
