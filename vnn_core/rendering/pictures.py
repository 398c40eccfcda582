"""A photo, made to look as much like a rendered view as is safe."""

import numpy as np
from PIL import Image
from scipy import ndimage

from vnn_core.images import read_image
from vnn_core.rendering.recipe import MAX_AREA, MAX_SIDE, PICTURES

WORKING_SIDE = 4 * PICTURES.size
BACKDROP_NOISE = 6  # grey levels
PLAIN_SHARE = 0.7  # of the border


def read_picture(data: bytes) -> np.ndarray:
    """uint8 RGB and square, or `Refused`. An object on a plain backdrop is framed as views are."""
    image = read_image(data)
    image.thumbnail((WORKING_SIDE, WORKING_SIDE))
    pixels, scale = np.array(image), PICTURES.size / max(image.size)
    shown = _object_mask(pixels)
    if shown is not None:
        pixels[~shown] = 255
        [box] = ndimage.find_objects(shown.view(np.uint8))
        image, area = Image.fromarray(pixels[box]), ndimage.binary_fill_holes(shown[box]).sum()
        scale = PICTURES.size * min(MAX_SIDE / max(image.size), (MAX_AREA / area) ** 0.5)
    width, height = (max(1, round(side * scale)) for side in image.size)
    picture = Image.new("RGB", (PICTURES.size, PICTURES.size), "white")
    corner = (PICTURES.size - width) // 2, (PICTURES.size - height) // 2
    picture.paste(image.resize((width, height)), corner)
    return np.asarray(picture)


def _object_mask(pixels: np.ndarray) -> np.ndarray | None:
    """The pixels that differ from the backdrop; None if there is no plain one."""
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    backdrop = np.median(border, axis=0).astype(np.int16)
    if (abs(border - backdrop).max(1) <= BACKDROP_NOISE).mean() < PLAIN_SHARE:
        return None
    shown = abs(pixels - backdrop).max(2) > BACKDROP_NOISE
    return shown if shown.any() else None
