# The training step on samples in memory needs only the runtime. Jobs, which read datasets, are added with TVLA_DATA.
tvla_add_library(train FOLDERS train PUBLIC tvla::runtime PRIVATE tvla_torch PRECOMPILE <ATen/ATen.h>)
target_include_directories(tvla_train SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})
set_source_files_properties(ranks.cpp PROPERTIES COMPILE_OPTIONS "-idirafter${CMAKE_CURRENT_SOURCE_DIR}/gloo_declarations")
find_package(dnnl 3 CONFIG QUIET)
find_package(hwy 1.2 CONFIG QUIET)
if(dnnl_FOUND AND hwy_FOUND)
  tvla_add_folders(tvla_train src train/cpu)
  target_link_libraries(tvla_train PRIVATE hwy::hwy)
  set_source_files_properties(cpu/gradient_simd.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
tvla_add_commands(train FILES bench_train.cpp LINK tvla::train)
tvla_add_tests(train FOLDERS train LINK tvla::train tvla_torch PRECOMPILE <ATen/ATen.h>)

if(NOT TVLA_DATA)
  return()
endif()

find_library(SENTENCEPIECE_TRAIN_LIBRARY sentencepiece_train REQUIRED)
tvla_add_folders(tvla_train src train/job eval report)
target_link_libraries(tvla_train PUBLIC tvla::labels PRIVATE ${SENTENCEPIECE_TRAIN_LIBRARY} ${SENTENCEPIECE_LIBRARY})
if(TVLA_COMMAND)
  target_sources(tvla_train_commands PRIVATE ${PROJECT_SOURCE_DIR}/tools/commands/train.cpp
                                             ${PROJECT_SOURCE_DIR}/tools/commands/eval.cpp
                                             ${PROJECT_SOURCE_DIR}/tools/commands/bench_load.cpp)
endif()
if(TVLA_TESTS)
  tvla_add_folders(train_tests tests train/job eval)
endif()
