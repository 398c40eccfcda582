"""Pictures as people save them, read as a viewer shows them: upright, over white, in 8-bit RGB."""

import io
import warnings

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from vnn_core.errors import Refused

MAX_PIXELS = 210_000_000  # phones take up to 200 megapixels
_LONGEST_SIDE = 4096  # a larger picture is scaled down as early as can be, to save memory
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def read_image(data: bytes) -> Image.Image:
    """An RGB picture that shows something, or `Refused` with the cause."""
    image = decode_image(data)
    if len(image.getcolors(1) or ()) == 1:
        raise Refused("blank picture: every pixel is the same")
    return image


def decode_image(data: bytes) -> Image.Image:
    """As `read_image`, but a blank picture passes."""
    image = _to_eight_bits(_load(data))
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        image = _apply_print_profile(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if mode == "RGBA":
        cut_out, image = image, Image.new("RGB", image.size, "white")
        image.paste(cut_out, mask=cut_out)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image


def fit_image(image: Image.Image, width: int, height: int) -> Image.Image:
    """Resize without stretching: any margin takes the colour of the top left corner."""
    corner = tuple(image.crop((0, 0, 1, 1)).tobytes())
    return ImageOps.pad(image, (width, height), color=corner)


def _load(data: bytes) -> Image.Image:
    if not data:
        raise Refused("empty file")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about metadata that we don't use
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            image.draft(None, (_LONGEST_SIDE // 2, _LONGEST_SIDE // 2))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except UnidentifiedImageError:
        raise Refused(f"not an image in a known format ({', '.join(_FORMATS)})") from None
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise Refused(f"too large: over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise Refused(f"truncated or damaged image: {error}") from error
    return image


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey values where it should scale them."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise Refused(f"pixel values outside 0 to {white}: save the picture with 8 or 16 bits")
    grey = (values * np.float32(255 / white)).round().astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _apply_print_profile(image: Image.Image) -> Image.Image:
    profile, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    try:
        return ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # viewers, too, do without a profile that is damaged or not CMYK's
        return image
