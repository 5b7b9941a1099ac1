"""`info`: what a slide's file says of it."""

from napari_splice.cli.options import JsonOption, MppOption, SlideArgument, open_one_slide
from napari_splice.cli.terminal import print_json, say


def info(path: SlideArgument, mpp: MppOption = None, as_json: JsonOption = False) -> None:
    """Show a slide's size, calibration and format, without reading its pixels."""
    with open_one_slide(path, mpp) as slide:
        width, height = slide.size
        if as_json:
            print_json(
                {
                    "slide": slide.name,
                    "format": slide.format,
                    "width": width,
                    "height": height,
                    "mpp": slide.mpp,
                    "calibration": slide.calibration.origin,
                    "bounds": slide.bounds._asdict(),
                    "levels": [{"width": w, "height": h} for w, h in slide.stored_sizes],
                    "brightfield": slide.brightfield,
                    "has_label": slide.has_label,
                    "regions": slide.regions,
                    "identity": slide.identity,
                    "lossy": slide.lossy and slide.lossy._asdict(),
                }
            )
            return
        size = f"{width:,} × {height:,} px"
        scale = "unknown"
        if slide.mpp is not None:
            size += f" ({width * slide.mpp / 1000:.3g} × {height * slide.mpp / 1000:.3g} mm)"
            scale = f"{slide.mpp:.4g} µm/px"
        x, y, across, down = slide.bounds
        facts = {
            "Slide": slide.name,
            "Format": f"{slide.format}, {'brightfield' if slide.brightfield else 'fluorescence'}",
            "Size": size,
            "Calibration": f"{scale} ({slide.calibration.source})",
            "Scanned area": f"{across:,} × {down:,} px from {x}, {y}",
            "Levels": "; ".join(f"{w:,} × {h:,}" for w, h in slide.stored_sizes),
            "Label": "in the file" if slide.has_label else "none",
            "Identity": slide.identity,
        }
        if len(slide.regions) > 1:
            places = (f"{w:,} × {h:,} px from {x}, {y}" for x, y, w, h in slide.regions)
            facts["Regions"] = "; ".join(places)
        if slide.lossy:
            facts["Fidelity"] = str(slide.lossy)
        for name, fact in facts.items():
            say(f"{name:<14}{fact}")
