troupe_library(onnx
  SOURCES
    copies.cpp export.cpp importer.cpp layer.cpp learning.cpp model.cpp predict.cpp proto.cpp
    provenance.cpp random_masks.cpp read.cpp row_independence.cpp session.cpp
    operators/arithmetic.cpp operators/call.cpp operators/indexing.cpp operators/layers.cpp
    operators/reductions.cpp operators/shaping.cpp operators/windows.cpp
  PUBLIC troupe_models
  PRIVATE absl::strings onnx_messages protobuf::libprotobuf troupe_cpu)
target_compile_definitions(troupe_onnx PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
# These only build graphs, and are slow to optimise.
file(GLOB operators operators/*.cpp)
set_source_files_properties(${operators} export.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Og>)
