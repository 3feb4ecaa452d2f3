find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)
find_package(Torch REQUIRED GLOBAL)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)
find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_processor.h REQUIRED)

# What a target needs to include the internal headers of the runtime.
# Without OpenMP, at::parallel_for silently runs on one core.
add_library(tvla_torch INTERFACE)
target_link_libraries(tvla_torch INTERFACE torch OpenMP::OpenMP_CXX)

tvla_add_library(runtime
  FOLDERS ops model model/history transforms bundle runtime
  PUBLIC tvla::core $<TARGET_NAME_IF_EXISTS:tvla::control>
  PRIVATE tvla_torch ${SENTENCEPIECE_LIBRARY}
  PRECOMPILE <ATen/ATen.h>)
target_include_directories(tvla_runtime SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})

tvla_add_commands(runtime FILES inspect_bundle.cpp replay.cpp LINK tvla::runtime)
