troupe_library(training
  SOURCES
    assemble.cpp course.cpp device_pool.cpp exported_model.cpp image_workload.cpp
    input_mapping.cpp model_device.cpp saved_model.cpp scorer.cpp step_runner.cpp trainer.cpp warm_start.cpp
    users/source_workload.cpp users/step_client.cpp users/step_workload.cpp users/syllabus.cpp
    recommenders/click_workload.cpp recommenders/embedding_device.cpp
    recommenders/hit_rate_workload.cpp recommenders/lookups.cpp recommenders/tower_batches.cpp
    recommenders/tower_workload.cpp recommenders/towers.cpp
  PUBLIC troupe_cluster troupe_roles troupe_devices troupe_cpu troupe_onnx)

set_source_files_properties(recommenders/lookups.cpp
  PROPERTIES COMPILE_OPTIONS "${troupe_loop_options};$<$<NOT:$<CONFIG:Debug>>:-O3>")
