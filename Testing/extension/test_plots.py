import pytest
import slicer
from LowFieldDenoiseSlicer.scene import layouts, plots

from LowFieldDenoiseLib import LowFieldError


def test_histograms_count_every_scan_of_every_method(scene, tmp_path):
    file = tmp_path / "scores.csv"
    file.write_text("scan,method,psnr,ssim\na,dae,30,0.9\nb,dae,31,0.95\na,input,20,0.5\n")
    psnr, ssim = plots.show_histograms(scene, file)
    table = psnr.GetNthPlotSeriesNode(0).GetTableNode()
    dae, noisy = (slicer.util.arrayFromTableColumn(table, name) for name in ("dae", "input"))
    assert (dae.sum(), dae[-1], noisy.sum(), noisy[0]) == (2, 1, 1, 1)
    view = scene.GetSingletonNode(layouts.PLOT_VIEWS[1], "vtkMRMLPlotViewNode")
    assert view.GetPlotChartNode() is ssim


@pytest.mark.parametrize("content", ["", "scan,method,psnr,ssim\n", "a,b\n1,2\n"])
def test_a_file_without_scores_is_refused(scene, tmp_path, content):
    (tmp_path / "scores.csv").write_text(content)
    with pytest.raises(LowFieldError, match="holds no scores"):
        plots.show_histograms(scene, tmp_path / "scores.csv")


def test_a_loss_plot_fits_its_data(scene):
    plot = plots.LossPlot(scene, "site")
    for step, loss in [(10, 0.05), (500, 0.08), (900, 0.02)]:
        plot.add(step, loss)
    assert plot.chart.GetXAxisRange() == (0, 900) and not plot.chart.GetYAxisRangeAuto()
    assert plot.chart.GetYAxisRange() == pytest.approx((0, 0.088))


def test_a_loss_plot_outlives_its_scene(scene):
    plot = plots.LossPlot(scene, "site")
    plot.add(10, 0.5)
    scene.Clear(0)
    plot.add(20, 0.25)
    assert slicer.util.arrayFromTableColumn(plot.table, "loss").tolist() == [0.5]
