cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(LowFieldDenoise)

# The catalogue's links are made from the address at which the repository is published.
set(LowFieldDenoise_REPOSITORY_URL "" CACHE STRING "The repository's public GitHub address")
if(LowFieldDenoise_REPOSITORY_URL)
  set(EXTENSION_HOMEPAGE "${LowFieldDenoise_REPOSITORY_URL}")
  set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/raw/main/Resources/Icons/LowFieldDenoise.png")
  set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/raw/main/docs/images/slicer-reference.png")
endif()
set(EXTENSION_CONTRIBUTORS "The LowFieldDenoise developers")
set(EXTENSION_DESCRIPTION "Turns noisy, coarse low-field brain MRI into clean 1 mm volumes with one click, offline, and shows what was removed.")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_DEPENDS "NA")

# `python Testing/extension/shipped_files.py` rewrites this list, and a test checks it.
set(SHIPPED_FILES
  LowFieldDenoise/LowFieldDenoise.py
  LowFieldDenoise/LowFieldDenoiseSlicer/__init__.py
  LowFieldDenoise/LowFieldDenoiseSlicer/activity.py
  LowFieldDenoise/LowFieldDenoiseSlicer/dependencies.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/__init__.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/application.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/installer.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/logic.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/panel.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/self_tests.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/view_dressing.py
  LowFieldDenoise/LowFieldDenoiseSlicer/desktop/visit_list.py
  LowFieldDenoise/LowFieldDenoiseSlicer/locations.py
  LowFieldDenoise/LowFieldDenoiseSlicer/model_list.py
  LowFieldDenoise/LowFieldDenoiseSlicer/operations.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/__init__.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/display.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/figures.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/images.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/layouts.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/mrml.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/nodes.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/observers.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/parameters.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/planes.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/plots.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/provenance.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/results.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/source_files.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/views.py
  LowFieldDenoise/LowFieldDenoiseSlicer/scene/visits.py
  LowFieldDenoise/LowFieldDenoiseSlicer/selection.py
  LowFieldDenoise/LowFieldDenoiseSlicer/summaries.py
  LowFieldDenoise/LowFieldDenoiseSlicer/training_scans.py
  LowFieldDenoise/LowFieldDenoiseSlicer/translation.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/__init__.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/__main__.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/job.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/maps.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/messages.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/process.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/protocol.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/runner.py
  LowFieldDenoise/LowFieldDenoiseSlicer/worker/tasks.py
  LowFieldDenoise/LowFieldDenoiseSlicer/workflow.py
  LowFieldDenoiseLib/__init__.py
  LowFieldDenoiseLib/__main__.py
  LowFieldDenoiseLib/batch/__init__.py
  LowFieldDenoiseLib/batch/denoising.py
  LowFieldDenoiseLib/batch/derivative.py
  LowFieldDenoiseLib/batch/loop.py
  LowFieldDenoiseLib/batch/names.py
  LowFieldDenoiseLib/batch/outputs.py
  LowFieldDenoiseLib/batch/page.py
  LowFieldDenoiseLib/batch/quality/__init__.py
  LowFieldDenoiseLib/batch/quality/methods.py
  LowFieldDenoiseLib/batch/quality/report.py
  LowFieldDenoiseLib/batch/quality/review.py
  LowFieldDenoiseLib/batch/records.py
  LowFieldDenoiseLib/batch/sessions.py
  LowFieldDenoiseLib/batch/simulating.py
  LowFieldDenoiseLib/batch/slices.py
  LowFieldDenoiseLib/batch/stacks.py
  LowFieldDenoiseLib/batch/tree.py
  LowFieldDenoiseLib/cli/__init__.py
  LowFieldDenoiseLib/cli/compare.py
  LowFieldDenoiseLib/cli/demo.py
  LowFieldDenoiseLib/cli/denoise.py
  LowFieldDenoiseLib/cli/evaluate.py
  LowFieldDenoiseLib/cli/export.py
  LowFieldDenoiseLib/cli/options.py
  LowFieldDenoiseLib/cli/progress.py
  LowFieldDenoiseLib/cli/simulate.py
  LowFieldDenoiseLib/cli/train.py
  LowFieldDenoiseLib/demo.py
  LowFieldDenoiseLib/errors.py
  LowFieldDenoiseLib/evaluation/__init__.py
  LowFieldDenoiseLib/evaluation/cohort.py
  LowFieldDenoiseLib/evaluation/comparison.py
  LowFieldDenoiseLib/evaluation/figures.py
  LowFieldDenoiseLib/evaluation/folders.py
  LowFieldDenoiseLib/evaluation/lesions.py
  LowFieldDenoiseLib/evaluation/metrics.py
  LowFieldDenoiseLib/evaluation/mismatch.py
  LowFieldDenoiseLib/evaluation/protocol.py
  LowFieldDenoiseLib/evaluation/report.py
  LowFieldDenoiseLib/evaluation/scoring.py
  LowFieldDenoiseLib/evaluation/statistics.py
  LowFieldDenoiseLib/evaluation/study.py
  LowFieldDenoiseLib/head.py
  LowFieldDenoiseLib/inference/__init__.py
  LowFieldDenoiseLib/inference/answer.py
  LowFieldDenoiseLib/inference/check.py
  LowFieldDenoiseLib/inference/denoiser.py
  LowFieldDenoiseLib/inference/findings.py
  LowFieldDenoiseLib/inference/least_squares.py
  LowFieldDenoiseLib/inference/noise.py
  LowFieldDenoiseLib/inference/preparation.py
  LowFieldDenoiseLib/inference/restoration.py
  LowFieldDenoiseLib/inference/screening.py
  LowFieldDenoiseLib/inference/session/__init__.py
  LowFieldDenoiseLib/inference/session/agreement.py
  LowFieldDenoiseLib/inference/session/fitting.py
  LowFieldDenoiseLib/inference/session/shading.py
  LowFieldDenoiseLib/inference/session/views.py
  LowFieldDenoiseLib/inference/session/weights.py
  LowFieldDenoiseLib/inference/spikes.py
  LowFieldDenoiseLib/io/__init__.py
  LowFieldDenoiseLib/io/atomic.py
  LowFieldDenoiseLib/io/bids.py
  LowFieldDenoiseLib/io/claim.py
  LowFieldDenoiseLib/io/destination.py
  LowFieldDenoiseLib/io/dicom/__init__.py
  LowFieldDenoiseLib/io/dicom/classic.py
  LowFieldDenoiseLib/io/dicom/derived.py
  LowFieldDenoiseLib/io/dicom/enhanced.py
  LowFieldDenoiseLib/io/dicom/frame_of_reference.py
  LowFieldDenoiseLib/io/dicom/instance.py
  LowFieldDenoiseLib/io/dicom/pixels.py
  LowFieldDenoiseLib/io/dicom/saving.py
  LowFieldDenoiseLib/io/dicom/series.py
  LowFieldDenoiseLib/io/dicom/stack.py
  LowFieldDenoiseLib/io/dicom_signature.py
  LowFieldDenoiseLib/io/foreign.py
  LowFieldDenoiseLib/io/formats.py
  LowFieldDenoiseLib/io/itk_reader.py
  LowFieldDenoiseLib/io/loading.py
  LowFieldDenoiseLib/io/metaimage.py
  LowFieldDenoiseLib/io/mgh.py
  LowFieldDenoiseLib/io/minc.py
  LowFieldDenoiseLib/io/mirror.py
  LowFieldDenoiseLib/io/nifti.py
  LowFieldDenoiseLib/io/nifti_placement.py
  LowFieldDenoiseLib/io/nrrd.py
  LowFieldDenoiseLib/io/protocol.py
  LowFieldDenoiseLib/io/provenance.py
  LowFieldDenoiseLib/io/quiet.py
  LowFieldDenoiseLib/io/reading.py
  LowFieldDenoiseLib/io/registry.py
  LowFieldDenoiseLib/io/search.py
  LowFieldDenoiseLib/io/shear.py
  LowFieldDenoiseLib/io/source.py
  LowFieldDenoiseLib/io/values.py
  LowFieldDenoiseLib/io/voxel_block.py
  LowFieldDenoiseLib/io/walking.py
  LowFieldDenoiseLib/io/writing.py
  LowFieldDenoiseLib/limits.py
  LowFieldDenoiseLib/models/__init__.py
  LowFieldDenoiseLib/models/backends/__init__.py
  LowFieldDenoiseLib/models/backends/devices.py
  LowFieldDenoiseLib/models/backends/onnx_backend.py
  LowFieldDenoiseLib/models/backends/planes.py
  LowFieldDenoiseLib/models/backends/protocol.py
  LowFieldDenoiseLib/models/backends/runner.py
  LowFieldDenoiseLib/models/backends/stages.py
  LowFieldDenoiseLib/models/backends/tiling.py
  LowFieldDenoiseLib/models/backends/torch_backend.py
  LowFieldDenoiseLib/models/card.py
  LowFieldDenoiseLib/models/description.py
  LowFieldDenoiseLib/models/example.py
  LowFieldDenoiseLib/models/export/__init__.py
  LowFieldDenoiseLib/models/export/folder.py
  LowFieldDenoiseLib/models/export/graph.py
  LowFieldDenoiseLib/models/export/integer_layers.py
  LowFieldDenoiseLib/models/export/locality.py
  LowFieldDenoiseLib/models/export/stage_draft.py
  LowFieldDenoiseLib/models/export/staging.py
  LowFieldDenoiseLib/models/inputs.py
  LowFieldDenoiseLib/models/integers.py
  LowFieldDenoiseLib/models/migration.py
  LowFieldDenoiseLib/models/networks/__init__.py
  LowFieldDenoiseLib/models/networks/blocks.py
  LowFieldDenoiseLib/models/networks/cyclegan.py
  LowFieldDenoiseLib/models/networks/dae.py
  LowFieldDenoiseLib/models/networks/parts.py
  LowFieldDenoiseLib/models/networks/quantised.py
  LowFieldDenoiseLib/models/typed_json.py
  LowFieldDenoiseLib/models/weights.py
  LowFieldDenoiseLib/pretrained/cyclegan/companions.safetensors
  LowFieldDenoiseLib/pretrained/cyclegan/example.safetensors
  LowFieldDenoiseLib/pretrained/cyclegan/model.json
  LowFieldDenoiseLib/pretrained/cyclegan/network.onnx
  LowFieldDenoiseLib/pretrained/cyclegan/stages.json
  LowFieldDenoiseLib/pretrained/cyclegan/weights.safetensors
  LowFieldDenoiseLib/pretrained/dae/example.safetensors
  LowFieldDenoiseLib/pretrained/dae/model.json
  LowFieldDenoiseLib/pretrained/dae/network.onnx
  LowFieldDenoiseLib/pretrained/dae/stages.json
  LowFieldDenoiseLib/pretrained/dae/weights.safetensors
  LowFieldDenoiseLib/py.typed
  LowFieldDenoiseLib/registration.py
  LowFieldDenoiseLib/resampling.py
  LowFieldDenoiseLib/sample_data/COPYRIGHT.txt
  LowFieldDenoiseLib/sample_data/colin27.nii.gz
  LowFieldDenoiseLib/simulation/__init__.py
  LowFieldDenoiseLib/simulation/acquisition.py
  LowFieldDenoiseLib/simulation/contrast.py
  LowFieldDenoiseLib/simulation/filters.py
  LowFieldDenoiseLib/simulation/lesions.py
  LowFieldDenoiseLib/simulation/noise.py
  LowFieldDenoiseLib/simulation/operator.py
  LowFieldDenoiseLib/simulation/presets.py
  LowFieldDenoiseLib/simulation/session.py
  LowFieldDenoiseLib/threads.py
  LowFieldDenoiseLib/training/__init__.py
  LowFieldDenoiseLib/training/data.py
  LowFieldDenoiseLib/training/examples/__init__.py
  LowFieldDenoiseLib/training/examples/anatomy.py
  LowFieldDenoiseLib/training/examples/batches.py
  LowFieldDenoiseLib/training/examples/cohort.py
  LowFieldDenoiseLib/training/examples/contrasts.py
  LowFieldDenoiseLib/training/examples/dealing.py
  LowFieldDenoiseLib/training/examples/label_maps.py
  LowFieldDenoiseLib/training/examples/low_field.py
  LowFieldDenoiseLib/training/examples/matching.py
  LowFieldDenoiseLib/training/examples/pairs.py
  LowFieldDenoiseLib/training/examples/patches.py
  LowFieldDenoiseLib/training/examples/scanners.py
  LowFieldDenoiseLib/training/examples/sessions.py
  LowFieldDenoiseLib/training/examples/store.py
  LowFieldDenoiseLib/training/examples/unpaired.py
  LowFieldDenoiseLib/training/objectives/__init__.py
  LowFieldDenoiseLib/training/objectives/cycle.py
  LowFieldDenoiseLib/training/objectives/losses.py
  LowFieldDenoiseLib/training/objectives/paired.py
  LowFieldDenoiseLib/training/preparing.py
  LowFieldDenoiseLib/training/progress.py
  LowFieldDenoiseLib/training/run/__init__.py
  LowFieldDenoiseLib/training/run/calibration.py
  LowFieldDenoiseLib/training/run/checkpoint.py
  LowFieldDenoiseLib/training/run/folder.py
  LowFieldDenoiseLib/training/run/migration.py
  LowFieldDenoiseLib/training/run/optimiser.py
  LowFieldDenoiseLib/training/run/outcome.py
  LowFieldDenoiseLib/training/run/pictures.py
  LowFieldDenoiseLib/training/run/precision.py
  LowFieldDenoiseLib/training/run/process_group.py
  LowFieldDenoiseLib/training/run/trainer.py
  LowFieldDenoiseLib/training/settings.py
  LowFieldDenoiseLib/training/sources.py
  LowFieldDenoiseLib/training/validation/__init__.py
  LowFieldDenoiseLib/training/validation/cases.py
  LowFieldDenoiseLib/training/validation/faults.py
  LowFieldDenoiseLib/training/validation/scores.py
  LowFieldDenoiseLib/volume.py
  Resources/Icons/LowFieldDenoise.png
  Resources/UI/LowFieldDenoise.ui
  Resources/requirements-gpu.txt
  Resources/requirements-training.txt
  Resources/requirements.txt
  )

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Slicer's macro takes paths below the current folder only, so the module's folder calls it too.
function(ship_files name)
  set(scripts ${ARGN})
  set(resources ${ARGN})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources})
endfunction()

add_subdirectory(LowFieldDenoise)

set(library_files ${SHIPPED_FILES})
list(FILTER library_files EXCLUDE REGEX "^LowFieldDenoise/")
ship_files(LowFieldDenoiseLib ${library_files})

# The package carries its CPU dependencies, so that the first click needs no network.
set(requirements "${CMAKE_CURRENT_SOURCE_DIR}/Resources/requirements.txt")
set(packages "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/LowFieldDenoisePackages")
add_custom_command(
  OUTPUT packages.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${packages}
  COMMAND ${PYTHON_EXECUTABLE} -m pip install --no-deps --only-binary :all:
          --target ${packages} --requirement ${requirements}
  COMMAND ${CMAKE_COMMAND} -E touch packages.stamp
  DEPENDS ${requirements}
  VERBATIM
  )
add_custom_target(LowFieldDenoisePackages ALL DEPENDS packages.stamp)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
