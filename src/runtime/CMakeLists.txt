find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)
find_package(Torch REQUIRED GLOBAL)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)
find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_processor.h REQUIRED)

# What a target needs to include the internal headers of the runtime.
# Without OpenMP, at::parallel_for silently runs on one core.
add_library(tvla_torch INTERFACE)
# libstdc++ comes first, because pip's libtorch.so exports a std::filesystem::remove_all that crashes.
target_link_libraries(tvla_torch INTERFACE stdc++ torch OpenMP::OpenMP_CXX)

tvla_add_library(runtime
  FOLDERS ops model model/history transforms bundle runtime
  PUBLIC tvla::core $<TARGET_NAME_IF_EXISTS:tvla::control>
  PRIVATE tvla_torch ${SENTENCEPIECE_LIBRARY}
  PRECOMPILE <ATen/ATen.h>)
target_include_directories(tvla_runtime SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})

find_package(dnnl 3 CONFIG QUIET)
find_package(hwy 1.2 CONFIG QUIET)
if(dnnl_FOUND AND hwy_FOUND)
  tvla_add_folders(tvla_runtime src ops/cpu)
  target_link_libraries(tvla_runtime PRIVATE DNNL::dnnl hwy::hwy)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/ops/cpu/simd.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
else()
  message(WARNING "Without oneDNN and Highway, CPU inference runs on plain LibTorch ops and has no int8")
endif()

if(TARGET torch_cuda)
  tvla_add_folders(tvla_runtime src ops/cuda)
endif()

tvla_add_commands(runtime FILES inspect_bundle.cpp replay.cpp LINK tvla::runtime)

tvla_add_tests(runtime FOLDERS ops model transforms bundle runtime LINK tvla::runtime tvla_torch ${SENTENCEPIECE_LIBRARY}
               PRECOMPILE <ATen/ATen.h>)
if(TVLA_TESTS)
  add_test(NAME runtime_avx2 COMMAND runtime_tests --gtest_brief=1 --gtest_filter=*Fused*:Int8*:*CachedHistory*/0)
  set_tests_properties(runtime_avx2 PROPERTIES ENVIRONMENT DNNL_MAX_CPU_ISA=AVX2)
endif()
