"""What comparison views need that the scene cannot express: captions, and room to be narrow."""

from __future__ import annotations

from functools import cache

import qt
import slicer
import vtk

from ..scene import display, layouts, nodes
from ..scene.mrml import LayoutNode, ViewNode
from ..scene.planes import side_letters
from ..scene.views import CAPTION_TAG, WARNING_TAG

_MARGIN = 0.02
_SIDE_HEIGHT = 0.18
_FONT_PIXELS = 13
_WARNING_COLOUR = (1.0, 0.85, 0.4)
_NARROWEST_PIXELS = 40
_BEFORE_SLICER = 1.0
# With more columns than this, the views' bars are too narrow to use.
_MOST_COLUMNS_WITH_BARS = 3


@cache
def install() -> None:
    """Done at startup, so that a saved comparison opens right before the panel has been seen."""
    manager = slicer.app.layoutManager()
    if not manager:
        return
    layouts.register(slicer.mrmlScene)
    captioned = set()

    def dress(arrangement: int) -> None:
        if not layouts.is_comparison(arrangement):
            return
        for name in layouts.view_names(arrangement):
            widget = manager.sliceWidget(name)
            widget.minimumWidth = _NARROWEST_PIXELS
            widget.sliceController().visible = (
                layouts.views_per_line(arrangement) <= _MOST_COLUMNS_WITH_BARS
            )
            if widget.mrmlSliceNode() not in captioned:
                captioned.add(widget.mrmlSliceNode())
                _add_caption(widget.mrmlSliceNode(), widget.sliceView())
                _connect_legends(widget)
                # A new view's sliders queue a jump to zero, which must not land after it is placed.
                for bar in (widget.sliceController(), widget.sliceVerticalController()):
                    qt.QCoreApplication.sendPostedEvents(bar, qt.QEvent.MetaCall)

    def keep_window_size(layout: LayoutNode, _event: str) -> None:
        # New views are wide until they are dressed, and would push the window off the screen.
        is_ours = layouts.is_comparison(layout.GetViewArrangement())
        manager.viewport().minimumWidth = _NARROWEST_PIXELS if is_ours else 0

    def link_views() -> None:
        # The panel keeps the views' windows and slices together, whichever module is on show.
        if layouts.is_comparison(manager.layout):
            slicer.util.getModuleWidget("LowFieldDenoise")

    manager.connect("layoutChanged(int)", dress)
    scene = slicer.mrmlScene
    layouts.layout_node(scene).AddObserver("ModifiedEvent", keep_window_size, _BEFORE_SLICER)
    scene.AddObserver(scene.EndImportEvent, lambda *_: qt.QTimer.singleShot(0, link_views))
    # A scene named on the command line has been opened by now.
    dress(manager.layout)


def _connect_legends(widget: slicer.qMRMLSliceWidget) -> None:
    """They looked for the view's layers before it had any, and would miss maps that exist."""
    legends = widget.sliceView().displayableManagerByClassName(
        "vtkMRMLColorLegendDisplayableManager"
    )
    legends.SetMRMLScene(None)
    legends.SetMRMLScene(slicer.mrmlScene)
    display.update_legends(widget.mrmlSliceCompositeNode())


def _add_caption(view_node: ViewNode, view: slicer.qMRMLSliceView) -> None:
    caption = _add_text(view, _MARGIN, 1 - _MARGIN)
    # Below the middle, where a colour legend is not.
    left, right = _add_text(view, _MARGIN, _SIDE_HEIGHT), _add_text(view, 1 - _MARGIN, _SIDE_HEIGHT)
    right.GetTextProperty().SetJustificationToRight()
    # Node names would only repeat the caption, cut short.
    view.cornerAnnotation().VisibilityOff()

    def update(node: ViewNode, _event: str = "") -> None:
        caption.SetInput(nodes.tag(node, CAPTION_TAG) or "")
        colour = _WARNING_COLOUR if nodes.tag(node, WARNING_TAG) else (1, 1, 1)
        caption.GetTextProperty().SetColor(colour)
        across_ras = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, 0]
        for actor, letter in zip((left, right), side_letters(across_ras), strict=True):
            actor.SetInput(letter)

    view_node.AddObserver("ModifiedEvent", update)
    update(view_node)


def _add_text(view: slicer.qMRMLSliceView, across: float, up: float) -> vtk.vtkTextActor:
    actor = vtk.vtkTextActor()
    actor.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
    actor.SetPosition(across, up)
    style = actor.GetTextProperty()
    style.SetVerticalJustificationToTop()
    style.SetFontSize(round(_FONT_PIXELS * view.devicePixelRatio()))
    style.SetBackgroundColor(0, 0, 0)
    style.SetBackgroundOpacity(0.6)
    # VTK's built-in font has Latin letters only.
    slicer.app.applicationLogic().UseCustomFontFile(style)
    view.renderWindow().GetRenderers().GetFirstRenderer().AddViewProp(actor)
    return actor
