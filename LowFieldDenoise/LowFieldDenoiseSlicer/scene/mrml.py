"""Short names for Slicer's classes."""

from slicer import vtkMRMLLayoutNode as LayoutNode
from slicer import vtkMRMLNode as Node
from slicer import vtkMRMLPlotChartNode as ChartNode
from slicer import vtkMRMLScalarVolumeDisplayNode as DisplayNode
from slicer import vtkMRMLScalarVolumeNode as VolumeNode
from slicer import vtkMRMLScene as Scene
from slicer import vtkMRMLSliceCompositeNode as LayersNode
from slicer import vtkMRMLSliceNode as ViewNode
from slicer import vtkMRMLTableNode as TableNode

__all__ = [
    "ChartNode",
    "DisplayNode",
    "LayersNode",
    "LayoutNode",
    "Node",
    "Scene",
    "TableNode",
    "ViewNode",
    "VolumeNode",
]
